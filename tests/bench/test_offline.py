import zipfile

import pytest

from bench.offline import run


def test_a_module_runs_from_carried_wheels(tmp_path):
    with pytest.raises(SystemExit, match="--fetch"):
        run(tmp_path, "carried")
    with zipfile.ZipFile(tmp_path / "carried-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("carried.py", "import sys, logsearch; sys.exit(int(sys.argv[1]))")
    assert run(tmp_path, "carried", "7") == 7
