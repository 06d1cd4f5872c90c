"""Derives what happened in a run: its errors, tracebacks, launches and finishes, and the progress between them.

`classify` tells what one statement shows, and `table` lists all of a run's statements that show anything. `roles` tests
for a few known messages alone. `tracebacks` reads tracebacks, and `progress` says what counts as progress.
`file_events` gives one file's `event`s in one attempt: its `errors`, the `activity` after each, and its `ending`,
which `plan` holds against the steps that were planned.
Nothing here decides how an attempt turned out. The rules of `why` do that.
"""
