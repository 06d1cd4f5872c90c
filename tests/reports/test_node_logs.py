"""Which faults a node's own log shows, and which failures they are blamed for."""

import json
import os

import pytest

from tests.reports.clusters import (
    EXITED,
    ILLEGAL_ACCESS,
    LINK_DOWN,
    OOM_KILL,
    XID_13,
    XID_79,
    at,
    cells,
    evidence,
    job,
    journal,
    ranks_on,
    sacct,
    stamp,
    stopped,
    trained,
)
from tests.reports.logs import DONE, OOM, steps, traceback

SILENT = {"slurm-7001.out": trained(0), "sacct.txt": sacct(job(state="NODE_FAIL"))}
"""Its last step is at minute 10, and it ends at minute 12."""

MICROSECONDS = str(int(at(11).timestamp() * 1e6))
FORMS = {
    "a.log": f"{stamp(11)}+0000 box1 kernel: {XID_79}\n",
    "in-another-zone.log": f"2025-04-11T17:11:00.000000-07:00 box1 kernel: [81234.567890] {XID_79}\n",
    "with-a-domain.log": f"{stamp(11)}+0000 BOX1.oak.example kernel: {XID_79}\n",
    "syslog": f"{stamp(0)}+0000 box0 kernel: Linux version 6.8.0\nApr 12 00:11:00 box1 kernel: {XID_79}\n",
    "box1/var/log/messages": f"{stamp(11)}+0000 localhost kernel: {XID_79}\n",
    "box1.dmesg": f"[Sat Apr 12 00:11:00 2025] {XID_79}\n",
    "dmesg-box1-2025-04-13.txt": f"[Sat Apr 12 00:11:00 2025] {XID_79}\n",
    "box1/dmesg.txt": f"{stamp(11)},000000+00:00 {XID_79}\n",
    "journal.json": json.dumps(
        {"__REALTIME_TIMESTAMP": MICROSECONDS, "_BOOT_ID": "5e", "SYSLOG_IDENTIFIER": "kernel"}
        | {"_HOSTNAME": "box1", "MESSAGE": XID_79}
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_forms_of_a_node_log(verdict_of, name):
    row = verdict_of({**SILENT, f"nodes/{name}": FORMS[name]})
    assert (row["blamed_hosts"], row["points_at"]) == (["box1"], "node")
    assert evidence(row)[0] == (os.path.basename(name), len(FORMS[name].splitlines()))


def test_a_syslog_with_no_year_takes_that_of_its_file(cluster_of, tmp_path):
    archive, path = cluster_of(SILENT), tmp_path / "syslog"
    path.write_text(f"Apr 12 00:11:00 box1 kernel: {XID_79}\n")
    os.utime(path, (at(600).timestamp(),) * 2)
    archive.index(path, timezone="UTC")
    assert cells(archive.why(), "blamed_hosts") == [(["box1"],)]


@pytest.mark.parametrize(("zone", "blamed"), [("Asia/Tokyo", ["box1"]), ("UTC", [])])
def test_a_node_log_is_read_in_its_own_time_zone(cluster_of, tmp_path, zone, blamed):
    archive = cluster_of(SILENT)
    (tmp_path / "box1.dmesg").write_text(f"[Sat Apr 12 09:11:00 2025] {XID_79}\n")
    archive.index(tmp_path / "box1.dmesg", timezone=zone)
    assert cells(archive.why(), "blamed_hosts") == [(blamed,)]


def test_stamps_that_count_from_boot_give_events_and_no_blame(cluster_of):
    archive = cluster_of(
        {**SILENT, "box1.dmesg": f"[    0.000000] Linux version 6.8.0\n[  660.000000] {XID_79}\n"}
    )
    assert cells(archive.hosts(), "host", "failures", "events") == [("box1", 0, 1), ("box0", 0, 0)]


def test_the_host_of_a_piped_log_is_in_the_name_of_its_run(cluster_of, cli):
    archive = cluster_of(SILENT)
    cli(archive, "index", "-", "--run", "box1-kernel", input=f"{stamp(11)},000000+00:00 {XID_79}\n")
    assert cells(archive.why(), "blamed_hosts") == [(["box1"],)]


def test_which_lines_are_faults_of_the_hardware(cluster_of):
    faults = {
        XID_79: 1,
        "NVRM: Xid (PCI:0000:5e:00): 48, pid=811, An uncorrectable double bit error has been detected": 1,
        "NVRM: Xid (PCI:0000:5e:00): 119, pid=811, Timeout waiting for RPC from GSP": 1,
        "mce: [Hardware Error]: CPU 3: Machine Check Exception: 5 Bank 1: bd80000000100134": 1,
        "EDAC MC0: 1 UE memory read error on DIMM_A1": 1,
        LINK_DOWN: 1,
        XID_13: 0,
        OOM_KILL: 0,
        "NVRM: Xid (PCI:0000:5e:00): 63, pid=811, Row Remapper: New row marked": 0,
        "NVRM: Xid (PCI:0000:5e:00): 45, pid=811, Ch 00000010": 0,
        "EDAC MC0: 1 CE memory read error on DIMM_A1": 0,
        "mlx5_core 0000:0c:00.0 ib0: Link up": 0,
    }
    log = "".join(journal(f"box{number}", (5, text)) for number, text in enumerate(faults))
    events = dict(cells(cluster_of({"syslog": log}).hosts(), "host", "events"))
    assert {text: events.get(f"box{number}", 0) for number, text in enumerate(faults)} == faults


def test_one_fault_counts_once(cluster_of):
    lines = (11, XID_79), (11, "NVRM: GPU 0000:5e:00.0: GPU has fallen off the bus."), (90, XID_79)
    files = {
        "journal/box1.log": journal("box1", *lines),
        "box1.dmesg": f"[Sat Apr 12 00:11:07 2025] {XID_79}\n",
    }
    files |= {f"{day}/box2.dmesg": f"[  660.000000] {XID_79}\n" for day in ("monday", "tuesday")}
    assert cells(cluster_of(files).hosts(), "host", "events") == [("box1", 2), ("box2", 1)]


def blame(cause, *hosts, at="node"):
    return cause, list(hosts), at


TIME_LIMIT = stopped(60, "TIME LIMIT")
STORM = [(minute / 2, XID_79) for minute in range(-120, 24)]
CASES = {  # the job's log and its end, the faults of box0 and of box1, and the verdict
    "a CUDA error": (trained(0) + ILLEGAL_ACCESS, 12, [], [(11, XID_79)], blame("cuda_error", "box1")),
    "the program's own Xid": (
        ranks_on("box0", "box1")
        + trained(0)
        + traceback("RuntimeError: CUDA error: unknown error", "[rank1]: "),
        12,
        [],
        [(11, XID_13)],
        blame("cuda_error", at="program"),
    ),
    "a fault after many that are not the hardware's": (
        trained(0) + EXITED,
        20,
        [],
        [(11, XID_13), (13, XID_13), (15, XID_13), (17, XID_13), (19, XID_79)],
        blame("exit", "box1"),
    ),
    "a fault that it survived": (trained(0) + EXITED, 12, [], [(3, XID_79)], blame("exit", at=None)),
    "a fault after its end": (trained(0) + EXITED, 12, [], [(15, XID_79)], blame("exit", at=None)),
    "a fault that has gone on for an hour": (trained(0, 0, 0) + EXITED, 12, [], STORM, blame("exit", "box1")),
    "an error of the program": (
        trained(0) + traceback(OOM),
        12,
        [],
        [(11, XID_79)],
        blame("cuda_oom", at="program"),
    ),
    "a kill for memory": (trained(0) + EXITED, 12, [], [(11, OOM_KILL)], blame("host_oom", at="program")),
    "one link": (trained(0) + EXITED, 12, [], [(11, LINK_DOWN)], blame("exit", "box1", at="network")),
    "a switch": (trained(0) + EXITED, 12, [(11, LINK_DOWN)], [(11, LINK_DOWN)], blame("exit", at="network")),
    "a link and a GPU": (trained(0) + EXITED, 12, [(10.5, LINK_DOWN)], [(11, XID_79)], blame("exit", "box1")),
    "a hang until the time limit": (
        trained(0) + TIME_LIMIT,
        60,
        [],
        [(11, XID_79)],
        blame("time_limit", "box1"),
    ),
    "a fault as it is stopped": (
        trained(0) + TIME_LIMIT,
        60,
        [],
        [(60, XID_79)],
        blame("time_limit", at="outside"),
    ),
    "steps with no time until the time limit": (
        steps(1, 40) + TIME_LIMIT,
        60,
        [],
        [(11, XID_79)],
        blame("time_limit", at="outside"),
    ),
    "rare steps until the time limit": (
        "".join(f"{stamp(n)} step {n}00/9000 | loss 1.{n}\n" for n in (5, 25, 45)) + TIME_LIMIT,
        60,
        [],
        [(50, XID_79)],
        blame("time_limit", at="outside"),
    ),
}


@pytest.mark.parametrize(("log", "end", "of_box0", "of_box1", "expected"), CASES.values(), ids=CASES)
def test_what_a_fault_is_blamed_for(verdict_of, log, end, of_box0, of_box1, expected):
    syslog = journal("box0", *of_box0) + journal("box1", *of_box1) + journal("box2", (11, XID_79))
    row = verdict_of({"slurm-7001.out": log, "sacct.txt": sacct(job(end=end)), "syslog": syslog})
    assert (row["cause"], row["blamed_hosts"], row["points_at"]) == expected
    if row["blamed_hosts"]:
        assert " box1 kernel: " in row["evidence"][0]["text"]


def test_a_fault_alone_fails_no_job(cluster_of):
    running = ranks_on("box0", "box1") + trained(0)
    files = {"done.log": running + DONE, "running.log": running, "syslog": journal("box1", (11, XID_79))}
    done, running = cluster_of(files).why().to_pylist()
    assert (done["outcome"], done["blamed_hosts"], evidence(done)) == ("ok", [], [])
    assert (running["outcome"], running["blamed_hosts"], evidence(running)) == (
        "unknown",
        [],
        [("syslog", 2)],
    )


def test_the_node_that_slurm_names_stays_blamed(verdict_of):
    dump = f"JobID|State|End|NodeList|FailedNode\n7001|NODE_FAIL|{stamp(12)}|box[0-2]|box2\n"
    syslog = journal("box0", (11, LINK_DOWN)) + journal("box1", (11, LINK_DOWN))
    row = verdict_of({"slurm-7001.out": trained(0), "sacct.txt": dump, "syslog": syslog})
    assert (row["blamed_hosts"], row["points_at"]) == (["box2"], "node")


def test_credentials_in_evidence_are_masked(cluster_of):
    token = "hf_" + "aB3dE6gH9" * 4
    dump = sacct(job(state="NODE_FAIL", name=token))
    archive = cluster_of({**SILENT, "sacct.txt": dump, "syslog": journal("box1", (11, f"{XID_79} {token}"))})
    for ask in archive.why, archive.hosts:
        assert token not in str(ask().to_pylist())
        assert token in str(ask(reveal=True).to_pylist())


def test_a_fault_that_has_left_a_renewed_dump_still_counts(cluster_of, tmp_path):
    archive = cluster_of(SILENT)
    lines = [
        f"{stamp(11)}+0000 box1 kernel: {text}\n"
        for text in (XID_79, *(f"audit: rule {n}" for n in range(60)))
    ]
    for first in 0, 1, 2:
        (tmp_path / "box1.log").write_text("".join(lines[first : first + 50]))
        archive.index(tmp_path / "box1.log")
        assert cells(archive.why(), "blamed_hosts") == [(["box1"],)]
        assert cells(archive.hosts(host="box1"), "events") == [(1,)]
