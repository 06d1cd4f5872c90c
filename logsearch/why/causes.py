"""What the causes of a failure point at."""

NODE, NETWORK, PROGRAM, OUTSIDE = "node", "network", "program", "outside"

OF_THE_PROGRAM = frozenset(
    "exception divergence usage_error fatal_error exit launch_error collective_mismatch".split()
    + "cuda_oom host_oom disk_full".split()
)
"""The program, its settings or a shared disk would have failed so on any host."""

SENT = frozenset(("time_limit", "cancelled", "preemption", "interrupt"))
"""A scheduler or a person ended the job."""
