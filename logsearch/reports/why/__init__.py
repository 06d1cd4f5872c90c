"""Says how each attempt ended, and what failed first.

`signatures` recognises records and `evidence` keeps a bounded share of them. `errors` joins a file's `tracebacks`
and repeats, and `stream` finds those that it did not get past, with the help of `progress`. `ending` and `plan` read
its last words. `verdict` picks the first cause among all files, or the proof of a finish. `culprit` names the
cause's rank and host, `suspects` the ranks that a hang waited for, and `report` and `summary` make the tables.
"""
