"""The facts of a run, which depend on more than one record: ranks, steps, attempts, settings and series."""
