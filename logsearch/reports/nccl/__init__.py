"""Rebuilds NCCL's communicators from its INFO lines.

`members` reads what each process says of its own part, `communicators` joins the parts, and `report` makes the table.
"""
