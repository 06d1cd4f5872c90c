"""Keeps the facts of runs, so that each is derived once.

`facts` names them, `packing` makes bytes of them, and `keys` says what they depend on. `cache` finds and adds them,
in the `files` that many runs share. `workers` and `cluster` have other processes derive them.
"""
