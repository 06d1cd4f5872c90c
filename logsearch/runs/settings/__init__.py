"""Settings, parsed when they are asked for.

`choosing` picks the records to read and `reader` hands each to its format, of which there is a file each.
`table` keeps each attempt's distinct values.
"""
