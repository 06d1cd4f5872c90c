"""Follows growing logs.

At each look the `follower` asks `sources` what has changed and `growth` which records are new. It searches those, and
tells each run's `watch` of them, which decides when to ask for `alerts`. `told` remembers the alerts across restarts,
and `command` passes them on.
"""
