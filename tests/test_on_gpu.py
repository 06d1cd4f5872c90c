import os
import subprocess
import sys
from pathlib import Path


def run_pytest(*arguments):
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", *arguments]
    return subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True
    )


def test_gpu_tests_fail_without_a_gpu():
    done = run_pytest("-m", "gpu", "tests/kernels/test_engines.py", "tests/kernels/test_numbers.py")
    summary = done.stdout.splitlines()[-1]
    assert done.returncode == 1 and "passed" not in summary and "skipped" not in summary
    assert (
        "needs a GPU" in done.stdout and "test_engines.py" in done.stdout and "test_numbers.py" in done.stdout
    )


def test_a_plain_run_leaves_them_out():
    listed = run_pytest("--collect-only", "tests/kernels/test_engines.py").stdout
    assert "deselected" in listed and "test_a_real_gpu" not in listed
