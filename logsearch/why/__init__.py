"""Says how each attempt ended, and what failed first.

A `case` holds the events of one attempt. Three ordered lists of named `rules` judge it: `survived` says which errors
the job got past, `first_cause` which of the others came first, and `finished`, with `last_words`, whether a job with
no cause is done. The rules change nothing and read no text: they ask the events. `verdict` applies the lists in turn.
`blame` names a cause's rank and host, `suspects` the ranks that a hang waited for, and `report` makes the rows.
"""
