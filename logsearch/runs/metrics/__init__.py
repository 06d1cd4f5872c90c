"""Derives the table of a run's metric points, and the step of each record.

The kernels find numeric `pairs`, and `names` says what each key is called. For one stretch, `measuring` tells which
pairs are measurements, with `cells` and `headers` for tables and `paths` for nested dicts, and gives its `candidates`
and its `step_evidence`. `file_pass` does that for all stretches of a file, and then settles what only the whole file
shows: its `stanzas` and its `steps`, with the help of `counters` and `bars`. `points` makes the `table` from that, and
`series` sums it up for `summaries` to read.
"""
