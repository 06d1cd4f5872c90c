import os

import pytest

from logsearch import cores


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Gives the usable cores of a node of 64, with this membership of cgroups and these files of theirs."""
    for name in ("SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK", "SLURM_STEP_ID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(cores, "CGROUPS", str(tmp_path))
    monkeypatch.setattr(cores, "MEMBERSHIP", str(tmp_path / "membership"))
    monkeypatch.setattr(cores, "_cgroup_limits", cores._cgroup_limits.__wrapped__)

    def usable(membership="", files=()):
        for name, text in {"membership": membership, **dict(files)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return cores.usable_cores()

    return usable


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {}, 64),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/pod/box", {"pod/cpu.max": "400000 100000", "pod/box/cpu.max": "max 100000"}, 4),
        ("0::/", {"cpu.max": "9000000 100000"}, 64),
        (
            "3:memory:/a\n2:cpu,cpuacct:/a",
            {"cpu,cpuacct/a/cpu.cfs_quota_us": -1, "cpu,cpuacct/a/cpu.cfs_period_us": 10},
            64,
        ),
        ("2:cpu:/docker/unseen", {"cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000}, 1),
    ],
)
def test_a_cgroups_quota_is_respected(node, membership, files, expected):
    assert node(membership, files) == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"CPUS_ON_NODE": "32"}, 32),
        ({"CPUS_ON_NODE": "32", "CPUS_PER_TASK": "4"}, 32),  # the batch script has the whole allocation
        ({"CPUS_ON_NODE": "32", "CPUS_PER_TASK": "4", "STEP_ID": "0"}, 4),
        ({"CPUS_ON_NODE": ""}, 64),
    ],
)
def test_so_is_a_slurm_allocation(node, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert node() == expected
