"""Settings, parsed when they are asked for.

`choosing` picks the records to read, by template. `meanings` keeps what each message is by itself, and `reader` hands
it to its format, of which there is a file each. `reading` keeps each attempt's distinct values.
"""
