"""Each section is a module whose `run(suite)` yields rows and whose docstring heads its table.

One that needs more data than the main logs also has `prepare(suite)`, which makes it ahead of time.
"""

SECTIONS = [
    "index",
    "size",
    "stages",
    "queries",
    "growth",
    "limits",
    "shapes",
    "archives",
    "joining",
    "facts",
    "dask",
    "catalog",
    "hosts",
    "web",
    "compile",
    "gpu",
]
