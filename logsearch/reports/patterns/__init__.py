"""Groups records by the shape of their message.

`shapes` takes the numbers out of a message, `counting` counts the shapes of one run, and `report` adds runs up.
"""
