"""Settings, parsed when they are asked for.

`table` picks the records to read and `reader` hands each to its format, of which there is a file each.
"""
