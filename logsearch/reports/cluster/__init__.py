"""What takes more than one run to know: a scheduler's accounting, the nodes' own logs, and chains of resumed jobs.

A run's verdicts are kept as facts of its own text. These sources are joined to them when a question is asked, so a log
that is indexed later changes the answer, and no run is derived again.
"""
