"""Which engine to use, and on which GPUs."""

import os
from collections.abc import Callable
from typing import NamedTuple

from logsearch.errors import LogsearchError
from logsearch.kernels.runtime.engine import Engine
from logsearch.kernels.runtime.native import load_libraries

GPU_WORTHWHILE = 8 << 30
"""Below this, `auto` stays on the CPU. An estimate: starting CUDA takes seconds."""


class Choice(NamedTuple):
    """Making one starts nothing on a GPU, so any process may act on it."""

    devices: tuple[int, ...]  # the GPUs to use, as CUDA numbers them, the best first; none for the CPU
    reason: str
    required: bool = False  # a GPU that fails is an error, and no reason to use the CPU

    def without_gpus(self, error: LogsearchError) -> "Choice":
        if self.required:
            raise LogsearchError(f"the GPU engine cannot run: {error}") from None
        return Choice((), str(error))


def unserialise_streams() -> None:
    """For a process of logsearch's own, before CUDA starts. Megatron's job scripts put all streams in one queue."""
    os.environ.pop("CUDA_DEVICE_MAX_CONNECTIONS", None)


def choose(requested: str, size: int) -> Choice:
    """For about `size` bytes of text: all visible GPUs for `gpu`, and the idle ones for `auto`."""
    if requested not in ("auto", "cpu", "gpu"):
        raise LogsearchError(f"the engine is auto, cpu or gpu, not {requested!r}")
    if requested == "auto" and size < GPU_WORTHWHILE:
        return Choice((), f"a GPU is tried from {GPU_WORTHWHILE >> 30} GiB of new text")
    asked = Choice((), "as asked", required=requested == "gpu")
    if requested == "cpu":
        return asked
    from logsearch.kernels.runtime import gpu

    try:
        return Choice(*gpu.choose_devices(idle_only=not asked.required), asked.required)
    except LogsearchError as error:
        return asked.without_gpus(error)


def compile_for(choice: Choice, announce: Callable[[str], None]) -> Choice:
    """Makes sure that other processes find the kernels compiled. Returns what is left of the choice."""
    load_libraries(announce)
    if choice.devices:
        from logsearch.kernels.runtime import gpu

        try:
            gpu.compile_for(choice.devices, announce)
        except LogsearchError as error:
            return choice.without_gpus(error)
    return choice


def start_engine(choice: Choice, announce: Callable[[str], None]) -> Engine:
    """On the first of the chosen devices. `announce` hears of a compile."""
    if choice.devices:
        from logsearch.kernels.runtime.gpu import GpuEngine

        try:
            return GpuEngine(choice.devices[0], choice.reason, announce)
        except LogsearchError as error:
            choice = choice.without_gpus(error)
    from logsearch.kernels.runtime.cpu import CpuEngine

    return CpuEngine(choice.reason, announce)


def choose_engine(
    requested: str, size: int, announce: Callable[[str], None] = lambda message: None
) -> Engine:
    """The one engine of a process that does all of the work itself."""
    return start_engine(choose(requested, size), announce)
