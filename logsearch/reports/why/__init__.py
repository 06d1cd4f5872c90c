"""Says how each attempt ended, and what failed first.

`signatures` recognises records and `evidence` keeps a bounded share of them. `stream` finds the errors that one file
did not get past, with the help of `progress` and `tracebacks`, and `verdict` picks the first among all files. `culprit`
names its rank and host, `suspects` the ranks that a hang waited for, and `report` and `summary` make the tables.
"""
