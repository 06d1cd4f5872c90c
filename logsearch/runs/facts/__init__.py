"""Keeps what was worked out for a run, so that it is worked out once.

`keeping` is the way in. `keys` says what a fact depends on, `shelf` holds the files, and `spreading` and `cluster` have
other processes do the work, each as a `worker`.
"""
