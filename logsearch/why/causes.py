"""What the causes of a failure point at, and the rules by which other sources than a job's log decide."""

from logsearch.why.rules import Default

NODE, NETWORK, PROGRAM, OUTSIDE = "node", "network", "program", "outside"

OF_THE_PROGRAM = frozenset(
    "exception divergence usage_error fatal_error exit launch_error collective_mismatch".split()
    + "cuda_oom host_oom disk_full".split()
)
"""The program, its settings or a shared disk would have failed so on any host."""

SENT = frozenset(("time_limit", "cancelled", "preemption", "interrupt"))
"""A scheduler or a person ended the job."""

BY_ACCOUNTING = Default("accounting", "The job's row of `sacct` tells how it ended, and its log does not.")
BY_NODE_LOG = Default(
    "node-log", "Its process was killed, and its host's own log shows that memory ran out then."
)
