"""`logsearch runs`: the `totals` of each run, the tests of `where`, and a `table` of chosen settings and results."""
