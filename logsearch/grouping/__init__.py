"""Finds out which of the files that `index` has stored are one job, and joins their runs.

A path alone puts a file into a run. `parts` gathers such runs near the new files, `by_name` and `by_text` have the
rules that join them, and `ranks` then gives each file its global rank. `siblings` picks the logs whose text is worth
comparing. The rules ask `evidence` about it, which has `reading` sum up each file's `opening`.
`joining` applies it all.
"""
