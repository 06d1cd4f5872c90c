"""Search that knows runs: filters on fields and metrics, hits with their fields, and the forms of an answer.

A `request` finds `matches`, of which `selection` keeps those that pass its filters. `counting` answers from a run's
tables where no text is needed. `layout` and `timeline` put hits in order, and `record_table` makes tables of them.
"""
