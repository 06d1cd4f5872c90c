"""What NCCL prints.

`members` reads what each process says of its own part in a communicator, and `communicators` joins the parts.
`collectives` finds how many each rank has issued, and `waits` what their timeouts say of who waits for whom.
"""
