"""Finds out which of the files that `index` has stored are one job, and joins their runs.

A path alone puts a file into a run. `parts` gathers such runs near the new files, `by_name` and `by_text` have the
rules that join them, and `ranks` then gives each file its global rank. They ask `evidence` about the text, which
has `reading` sum up each file's `opening`. `joining` applies it all.
"""
