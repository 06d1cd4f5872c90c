import re
import tomllib
from pathlib import Path

import pytest

OPTIONAL = ("dask", "distributed", "fsspec", "s3fs", "botocore")


def test_a_plain_install_asks_for_no_optional_package():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert not {re.match(r"[\w-]+", name)[0] for name in project["dependencies"]} & set(OPTIONAL)
    assert {"dask", "s3"} <= set(project["optional-dependencies"])


@pytest.fixture
def without(site, cli, tmp_path):
    """Runs `index` where these packages cannot be imported."""

    def run(packages, *arguments):
        for name in packages:
            (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
        return cli(site.archive, "index", *arguments, cwd=tmp_path)

    return run


def test_local_indexing_needs_neither(site, without):
    site.write("a.log", "text\n")
    assert without(OPTIONAL, site.logs).returncode == 0


def test_a_scheduler_without_dask(site, without, deaf):
    done = without(OPTIONAL, site.logs, "--scheduler", deaf)
    assert done.returncode == 2 and re.fullmatch(r'logsearch: .*`pip install "\.\[dask\]"`.*\n', done.stderr)


@pytest.mark.parametrize("packages", [OPTIONAL, ["s3fs"]])
def test_a_url_without_s3fs(without, s3_socket, packages):
    done = without(packages, "s3://bucket/logs/")
    assert done.returncode == 2 and re.fullmatch(r'logsearch: .*`pip install "\.\[s3\]"`.*\n', done.stderr)
