"""Tells a run's launches apart.

`markers` are the statements at which one may begin. `launches` decides where they do in one file, with `reruns` for a
program that is run again with no launcher. `jobs` tells a scheduler's jobs apart, and `nodes` lines up the
launchers' folders. `table` gives each attempt its lines.
"""
