"""Runs real torchrun and MPI jobs with injected faults, and scores `why` against what is known of them.

`plan` draws the jobs, and `launch` runs one of them as `trainer.py` or `solver.c`. `score` needs
neither PyTorch nor MPI.
"""
