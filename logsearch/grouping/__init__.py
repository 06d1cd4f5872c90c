"""Finds out which of the files that `index` has stored are one job, and joins their runs.

A path alone puts a file into a run. `scopes` gathers the files near the new ones, in sets that any process can take.
For one of those, `deciding` applies the rules: `by_name`, `by_text`, `launchers` and `dumps` make groups of the runs
in `parts`, and `ranks` then gives each file its global rank. The rules ask for a group's `evidence`, which comes from
the `answers` about each file's `opening`. `reading` finds those in the columns of its `opening_rows`, and
`reading_text` in its statements. `joining` shares out the scopes, and writes the result.
"""
