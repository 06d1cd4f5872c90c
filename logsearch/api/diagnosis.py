"""The `Archive` method that describes this installation."""

import os
import sys
from typing import Any

from logsearch.errors import LogsearchError
from logsearch.queries.location import IndexLocation

_CORE = ("logsearch", "numpy", "numba", "pyarrow", "tantivy", "duckdb")
_GPU = ("numba-cuda", "cupy-cuda12x", "cupy-cuda13x", "cudf-cu12", "cudf-cu13")
_EXTRAS = {"dask": "distributed", "s3": "s3fs", "web": "starlette", "tensorboard": "tensorboard"}


def _versions(names: tuple[str, ...]) -> str:
    from importlib.metadata import distributions

    return ", ".join(
        f"{name} {found.version}" for name in names for found in list(distributions(name=name))[:1]
    )


class Diagnosis(IndexLocation):
    def _index_state(self) -> str:
        if not os.path.exists(self.path):
            return f"none at {self.path}; `logsearch index PATH` makes it"
        try:
            with self.reader() as reader:
                runs, sizes = len(reader.runs()), reader.segment_sizes()
                segments, size = len(sizes), sum(sizes.values())
        except (LogsearchError, OSError) as error:
            return str(error)
        return f"{self.path} (runs: {runs:,}, segments: {segments:,}, bytes of text: {size:,.0f})"

    def doctor(self) -> Any:
        """A `pyarrow.Table` of `check` and `result`: which engine would run and why, and what is installed."""
        from pathlib import Path

        import pyarrow as pa

        from logsearch.cores import usable_cores
        from logsearch.kernels.runtime import gpu, native
        from logsearch.kernels.runtime.choosing import GPU_WORTHWHILE

        try:
            usable, device = True, gpu.usable_device(idle_only=True)
        except LogsearchError as error:
            usable, device = False, str(error)
        build = native.build(native.INDEXING)
        if build.shipped():
            compiled = f"built with the package, for {native.BASELINE}"
        elif (kernels := Path(build.path())).exists():
            compiled = f"compiled in {kernels.parent}"
        else:
            compiled = "compiled at the first indexing"
        checks = {
            "engine": "cpu, since no GPU is both usable and idle"
            if not usable
            else f"gpu from {GPU_WORTHWHILE >> 30} GiB of new text or with --engine gpu, else cpu",
            "cpu": f"{usable_cores()} threads; kernels {compiled}",
            "gpu": device,
            "packages": f"Python {sys.version.split()[0]}, {_versions(_CORE + _GPU)}",
            **{
                extra: _versions((package,))
                or f'not installed; in the checkout, run `pip install ".[{extra}]"`'
                for extra, package in _EXTRAS.items()
            },
            "index": self._index_state(),
        }
        return pa.table({"check": list(checks), "result": list(checks.values())})
