"""Turns the stored records of a run into its tables.

An `IndexReader` (`reader`) is the way in. It gives a `RunData` (`run`) for each run, which reads the run a `stretch`
at a time, as columns or by `lines`. On that stand the tables: `ranks`, `metrics`, `events`, `attempts` and `settings`.
What has been derived is a fact, and the `cache` keeps it. `tools` has what is known of torchrun, NCCL and MLPerf.
"""
