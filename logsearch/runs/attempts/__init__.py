"""Tells a run's launches apart.

`markers` are the statements at which one may begin. `launches` decides where they do in one file, with `reruns` for a
program that is run again with no launcher. `table` lines the files up, and gives each attempt its lines.
"""
