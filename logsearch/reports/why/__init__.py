"""Says how each attempt ended, and what failed first.

`signatures` recognises records, `evidence` keeps a bounded share of them, `verdict` weighs them with the help of
`progress` and `tracebacks`, `suspects` names the ranks that a hang waited for, and `report` and `summary` make
the tables.
"""
