"""Compiles the CPU's kernels and the built-in formats into the package as it is built, so no command waits for them."""

import shutil
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileKernels(BuildHookInterface):
    """Other platforms' wheels hold only Python, and compile on first use."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sysconfig.get_platform() != "linux-x86_64":
            return
        sys.path.insert(0, self.root)
        from logsearch.formats.compiling import grammar_to_ship
        from logsearch.kernels.runtime import cache, native

        builds, folder = list(map(native.baseline_build, native.LIBRARIES)), Path(cache.SHIPPED)
        with ThreadPoolExecutor(len(builds)) as pool:
            codes = list(pool.map(lambda build: build.shipped() or build.code(print), builds))
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name, data in *zip((build.name() for build in builds), codes, strict=True), grammar_to_ship():
            (folder / name).write_bytes(cache.sealed(data))
        build_data["artifacts"].append(f"/{folder.relative_to(Path(self.root).absolute())}")
        build_data.update(pure_python=False, tag="py3-none-linux_x86_64")
