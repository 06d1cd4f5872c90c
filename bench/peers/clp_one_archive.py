"""As `clp`, in one process, whose single archive is the smallest that CLP's defaults give."""

from functools import partial

from bench.peers import clp

index = partial(clp.index, processes=1)
