"""The values that some options of `search` and `view` take. Every command needs them, and so they import nothing."""

PERIODS = {"minute": 60, "hour": 3600, "day": 86400}
"""In seconds. A time is counted under the start of its period, in this machine's zone."""
MAY_BE_MISSING = ("rank", "host")
ORDERS = ("time",)
CONTEXT = 10
"""The records that `view` shows on either side, unless it is told otherwise."""
