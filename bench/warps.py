"""Counts the GPU kernels' instructions on one batch from each folder: `python -m bench.warps FOLDER...`.

It runs their PTX in the tests' stand-in for CuPy, so it needs the CUDA compiler and no GPU. A warp's 32 lanes run
together, so a kernel is as slow as its slowest warp, and lanes that wait for their neighbours are lost.
"""

import sys
from pathlib import Path

import pytest

from bench import agreement
from bench.gpu_sections import BATCH, sample
from logsearch.indexer.build.builder import SIZES
from logsearch.kernels.runtime import gpu
from logsearch.kernels.runtime.choosing import choose_engine
from tests.kernels.ptx.machine import Machine
from tests.kernels.ptx.program import Warps
from tests.kernels.ptx.stand_in import install


def count_warps(machine: Machine, text: bytes) -> dict[str, Warps]:
    """By kernel, for indexing the text as one batch."""
    warps = machine.count_warps()
    with choose_engine("gpu", 0).lane() as lane:
        agreement.scanned(lane, agreement.uploaded(lane, text), agreement.block_ends(text, SIZES.block))
    return warps


def main(*folders: str) -> None:
    machine = install(pytest.MonkeyPatch(), gpu.device_kernels("90", print))
    for folder in folders:
        warps = count_warps(machine, sample(Path(folder), BATCH))
        print(f"{folder}\n{'kernel':18}{'lanes in use':>14}{'slowest warp':>14}{'all warps':>14}")
        for name, each in sorted(warps.items(), key=lambda item: -item[1].slowest):
            print(f"{name:18}{each.lanes_in_use:14.0%}{each.slowest:14,}{each.issued:14,}")
        slowest, issued = (
            sum(getattr(each, name) for each in warps.values()) for name in ("slowest", "issued")
        )
        print(f"{'all':32}{slowest:14,}{issued:14,}")


if __name__ == "__main__":
    main(*sys.argv[1:])
