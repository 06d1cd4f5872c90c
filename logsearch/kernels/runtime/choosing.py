"""Which engine to use."""

from collections.abc import Callable

from logsearch.errors import LogsearchError
from logsearch.kernels.runtime.engine import Engine

GPU_WORTHWHILE = 8 << 30
"""Below this, `auto` stays on the CPU. An estimate: starting CUDA takes seconds."""


def choose_engine(
    requested: str, size: int, announce: Callable[[str], None] = lambda message: None
) -> Engine:
    """The engine for `auto`, `cpu` or `gpu` and about `size` bytes of text. `announce` hears of a compile."""
    if requested not in ("auto", "cpu", "gpu"):
        raise LogsearchError(f"the engine is auto, cpu or gpu, not {requested!r}")
    reason = "as asked"
    if requested == "auto" and size < GPU_WORTHWHILE:
        reason = f"a GPU is tried from {GPU_WORTHWHILE >> 30} GiB of new text"
    elif requested != "cpu":
        from logsearch.kernels.runtime.gpu import GpuEngine, choose_device

        try:
            return GpuEngine(choose_device(idle_only=requested == "auto"), announce)
        except LogsearchError as error:
            if requested == "gpu":
                raise LogsearchError(f"the GPU engine cannot run: {error}") from None
            reason = str(error)
    from logsearch.kernels.runtime.cpu import CpuEngine

    return CpuEngine(reason, announce)
