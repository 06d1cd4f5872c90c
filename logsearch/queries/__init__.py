"""The one way to ask an index a question. `Archive`, the command line and the web page all call these functions.

Each takes an `IndexLocation`, which an `Archive` is, and gives plain rows or pieces of a table as they come. So a
command can print while it reads, and without loading Arrow. They import what they need only when called.
"""
