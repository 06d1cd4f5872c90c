import itertools
import os
import re
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from bench import agreement
from bench.generate import generate
from logsearch import Archive, LogsearchError
from logsearch.kernels import pipeline
from logsearch.kernels.runtime import cache, choosing, gpu, native

LOG = "".join(f"[rank{n % 4}]: step: {n} loss: {1 / (n + 1)} word{n}x\n" for n in range(40_000))


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(gpu, "choose_devices", mock.Mock(side_effect=LogsearchError("CUDA finds no device")))


def test_gpu_never_falls_back(no_gpu, tmp_path):
    (tmp_path / "a.log").write_text("text\n")
    with pytest.raises(LogsearchError, match="the GPU engine cannot run: CUDA finds no device"):
        Archive(tmp_path / "index").index(tmp_path / "a.log", engine="gpu")
    assert not (tmp_path / "index").exists()


def test_auto_says_why_it_chose_the_cpu(no_gpu):
    assert choosing.choose_engine("auto", choosing.GPU_WORTHWHILE).reason == "CUDA finds no device"
    assert "GiB of new text" in choosing.choose_engine("auto", choosing.GPU_WORTHWHILE - 1).reason


@pytest.mark.parametrize(
    "call, error, reason",
    [
        (
            "cuda.runtime.getDeviceCount",
            RuntimeError(),
            r"no usable NVIDIA driver and device \(RuntimeError\)",
        ),
        ("arange", MemoryError("it is full\nof models"), r"CuPy cannot use the device \(it is full\)"),
        (
            "cuda.Module",
            RuntimeError("INVALID_IMAGE"),
            r"the driver does not load the kernels \(INVALID_IMAGE\)",
        ),
        ("kernels", LogsearchError("cannot compile the kernels"), "cannot compile the kernels"),
    ],
)
def test_a_gpu_that_is_there_but_unusable_is_explained(monkeypatch, call, error, reason):
    cupy = mock.MagicMock(**{"kernels.return_value": {"classify": mock.Mock()}, f"{call}.side_effect": error})
    cupy.configure_mock(**{"cuda.runtime.getDeviceCount.return_value": 1})
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cupy.cuda", cupy.cuda)
    monkeypatch.setattr(gpu, "_opened", set())
    monkeypatch.setattr(gpu.occupancy, "obstacle", lambda *_: None)
    monkeypatch.setattr(gpu, "importlib", mock.Mock())
    monkeypatch.setattr(gpu, "device_kernels", cupy.kernels)
    chosen = choosing.choose_engine("auto", choosing.GPU_WORTHWHILE)
    assert chosen.name == "cpu" and re.fullmatch(reason, chosen.reason)
    with pytest.raises(LogsearchError, match=f"^the GPU engine cannot run: {reason}$"):
        choosing.choose_engine("gpu", 0)


def test_auto_takes_a_gpu_only_for_much_text(monkeypatch):
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    sizes = choosing.GPU_WORTHWHILE - 1, choosing.GPU_WORTHWHILE
    assert [choosing.choose_engine("auto", size).name for size in sizes] == ["cpu", "gpu"]


def test_doctor_explains(no_gpu, tmp_path):
    checks = dict(zip(*Archive(tmp_path / "none").doctor().to_pydict().values(), strict=True))
    assert checks["engine"].startswith("cpu") and checks["gpu"] == "CUDA finds no device"
    assert checks["index"].startswith("none at")


def test_a_batch_shrinks_when_memory_runs_out(archive_of, monkeypatch):
    def answers(archive):
        return archive.metrics("loss").drop_columns("file"), [
            hit.line for hit in archive.search("word39999x")
        ]

    expected, scan, sizes = answers(archive_of({"a.log": LOG})), pipeline.scan, []

    def cramped(lane, text, *rest):
        scanned = scan(lane, text, *rest)
        sizes.append(len(text))
        if len(text) > 300_000:
            raise MemoryError
        return scanned

    monkeypatch.setattr(pipeline, "scan", cramped)
    assert answers(archive_of({"a.log": LOG})) == expected
    assert max(sizes) > len(LOG) and len(sizes) > 8


def test_a_block_that_cannot_fit_is_an_error(archive_of, monkeypatch):
    def full(*_):
        raise MemoryError("the device is full")

    monkeypatch.setattr(pipeline, "scan", full)
    with pytest.raises(LogsearchError, match="out of memory on a block of .*the device is full"):
        archive_of({"a.log": LOG})


def test_a_compile_is_announced_and_kept_and_redone_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache.Build, "_compile", lambda self: os.urandom(20))
    build, heard = cache.Build("compile_cpu", (), "a target", "a processor"), []
    first = build.code(heard.append)
    assert build.code(heard.append) == first and len(heard) == 1 and "compiling" in heard[0]
    Path(build.path()).write_bytes(Path(build.path()).read_bytes()[1:])
    assert build.code(heard.append) != first
    assert build._replace(target="another").path() != build.path()


def test_commands_on_a_cold_cache_compile_once_and_that_is_not_timed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache.Build, "_compile", lambda self: time.sleep(0.3) or os.urandom(20))
    build, heard = cache.Build("compile_cpu", (), "a target", "a processor"), []
    before = cache.compiling.seconds
    with ThreadPoolExecutor(20) as pool:
        assert len(set(pool.map(build.code, [heard.append] * 20))) == 1
    assert [message.split()[0] for message in heard].count("compiling") == 1
    assert cache.compiling.seconds - before >= 0.3


def test_a_summary_leaves_out_the_wait_for_a_compile(tmp_path, monkeypatch):
    def slow(choice, announce):
        now.append(1000)
        monkeypatch.setattr(cache.compiling, "seconds", cache.compiling.seconds + 1000)
        return choice

    now = []
    monkeypatch.setattr(cache, "time", SimpleNamespace(monotonic=lambda: sum(now) or now.append(7) or 0))
    monkeypatch.setattr(choosing, "compile_for", slow)
    (tmp_path / "a.log").write_text("text\n")
    assert Archive(tmp_path / "index").index(tmp_path / "a.log").seconds == pytest.approx(7)


def test_kernels_that_were_built_with_the_package_serve_until_their_source_changes(tmp_path, monkeypatch):
    build = native.baseline_build(native.READING)
    monkeypatch.setattr(cache, "SHIPPED", str(tmp_path))
    (tmp_path / build.name()).write_bytes(cache.sealed(b"code"))
    assert build.shipped() == b"code"
    monkeypatch.setattr(cache, "source_digest", lambda: b"edited")
    assert build.shipped() is None


@pytest.mark.parametrize(
    ("lacking", "processor"), [("", "x86-64-v3"), ("bmi2", "native"), ("avx2", "native")]
)
def test_a_processor_gets_only_code_that_it_can_run(monkeypatch, lacking, processor):
    monkeypatch.setattr(
        native, "_processor", lambda: (f"flags\t: {' '.join(native._BASELINE_FLAGS - {lacking})}",)
    )
    assert native.build(native.READING).arguments == (native.READING, processor)


def test_another_cuda_toolkit_has_other_compiled_kernels(monkeypatch, tmp_path):
    nvjitlink = pytest.importorskip("cuda.bindings.nvjitlink")
    paths = [gpu.build("90").path()]
    assert gpu.build("90").path() == paths[0]

    monkeypatch.setattr(
        nvjitlink, "version", lambda: (99, 1)
    )  # a toolkit of the system's, which no wheel names
    paths.append(gpu.build("90").path())
    (tmp_path / "nvidia_nvvm-99.1.2.dist-info").mkdir()
    (tmp_path / "nvidia_nvvm-99.1.2.dist-info/METADATA").write_text("Name: nvidia-nvvm\nVersion: 99.1.2\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert len({*paths, gpu.build("90").path()}) == 3


def test_the_compilers_are_declared_and_bounded():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *itertools.chain(*project["optional-dependencies"].values())]
    numbas = [requirement for requirement in wanted if requirement.startswith("numba")]
    assert numbas and all("<" in requirement for requirement in numbas)
    assert any(requirement.startswith("llvmlite") for requirement in project["dependencies"])


def test_indexing_with_compiled_kernels_does_not_import_numba(archive_of, tmp_path):
    archive = archive_of({"a.log": "one\n"})
    (tmp_path / "b.log").write_text("two\n")
    code = "import sys, logsearch; logsearch.Archive(sys.argv[1]).index(sys.argv[2]); print('numba' in sys.modules)"
    command = [sys.executable, "-c", code, archive.path, tmp_path / "b.log"]
    assert subprocess.check_output(command, text=True) == "False\n"


@pytest.mark.gpu
def test_a_real_gpu_agrees_with_the_cpu(tmp_path):
    generate(tmp_path, 30_000_000)
    text = b"".join(
        [agreement.AWKWARD, *(path.read_bytes() for path in sorted(tmp_path.rglob("*.out"))), b"\n"]
    )
    cpu, device = (agreement.output(choosing.choose_engine(name, 0), text) for name in ("cpu", "gpu"))
    assert agreement.differences(cpu, device) == []
