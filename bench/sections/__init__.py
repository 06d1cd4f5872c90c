"""Each section is a module whose `run(suite)` yields rows and whose docstring heads its table."""

SECTIONS = [
    "index",
    "stages",
    "queries",
    "growth",
    "shapes",
    "archives",
    "why",
    "dask",
    "catalog",
    "compile",
    "gpu",
]
