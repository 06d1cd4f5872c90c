"""`view`, `tail`, the flags that grep has, counts over time, the pager, and what is said when nothing is found."""

import fcntl
import json
import os
import pty
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

from bench.timing import environment
from logsearch import LogsearchError
from logsearch.indexer.build import builder

ROOT = Path(__file__).parents[2]


def bar(n):
    return f"{n}%|{'#' * (n // 10):10}| {n}/100 [00:{n % 60:02}<00:10,  2.00it/s]"


@pytest.fixture(scope="module")
def examples(index_of):
    return index_of(ROOT / "examples/logs")


@pytest.fixture(params=["large", "tiny"])
def sizes(request, monkeypatch):
    if request.param == "tiny":
        monkeypatch.setattr(builder, "SIZES", builder.Sizes(60, 400, 3000, stretch=150))


def on_terminal(archive, *arguments, **variables):
    """What a terminal of 24 lines is sent."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    variables = {
        **environment(ROOT),
        "LOGSEARCH_INDEX": archive.path,
        "NO_COLOR": "1",
        "PAGER": "",
        **variables,
    }
    variables = {name: value for name, value in variables.items() if name not in ("LINES", "COLUMNS")}
    command = [sys.executable, "-m", "logsearch", *arguments]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, env=variables
    ) as child:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 1 << 16):
                shown += data
    os.close(ours)
    assert child.returncode == 0, shown
    return shown.decode().splitlines()


def test_view_folds_redraws_and_nothing_else(archive_of, sizes):
    redraws = "\r".join(map(bar, range(1, 60)))
    lines = [
        "first",
        "step 1 loss 2",
        "step 2 loss 3",
        f"{redraws}\rKeyError: 7\r{bar(60)}",
        "",
        *map(bar, range(61, 90)),
    ]
    archive = archive_of({"job/a.log": "\n".join([*lines, "last"])})

    def shown(place, **options):
        rows = archive.view(place, **options).to_pylist()
        return [(row["line"], row["text"], row["redraws"], row["context"]) for row in rows]

    assert shown("a.log:3", context=2) == [
        (1, "first", 0, True),
        (2, "step 1 loss 2", 0, True),
        (3, "step 2 loss 3", 0, False),
        (4, bar(59), 58, True),
        (4, "KeyError: 7", 0, True),
    ]
    assert [row[1] for row in shown("…b/a.log:4:", context=0)] == [bar(59), "KeyError: 7", bar(60)]
    assert shown("a.log:35", before=1) == [(34, bar(89), 29, True), (35, "last", 0, False)]
    assert shown("a.log:10", context=1) == [
        (9, bar(64), 4, True),
        (10, bar(65), 0, False),
        (34, bar(89), 23, True),
    ]
    assert shown("a.log", after=0) == [(1, "first", 0, False)]
    for place in "a.log:36", "a.log:0", "b.log:1":
        with pytest.raises(LogsearchError):
            archive.view(place)


def test_view_keeps_each_finished_bar(archive_of):
    epochs = ["\r".join(f"Epoch {epoch}: {bar(n)}" for n in (1, 50, 100)) for epoch in range(3)]
    archive = archive_of({"a.log": "\n".join(epochs)})
    for place in "a.log:1", "a.log:3":
        assert archive.view(place)["text"].to_pylist() == [f"Epoch {epoch}: {bar(100)}" for epoch in range(3)]


def test_view_opens_what_why_names(examples, cli):
    for row in examples.why(failed=True).to_pylist():
        rows = map(
            json.loads, cli(examples, "view", f"{row['file']}:{row['line']}", "--json").stdout.splitlines()
        )
        assert [each["text"] for each in rows if not each["context"]] == [row["text"]]
    assert set(examples.view("pretrain-4217.out:277", rank=9)["rank"].to_pylist()) == {9}


def test_tail_gives_the_last_records(archive_of, sizes):
    shared = "".join(f"[rank{n % 5}]: step {n}\n\n[rank{n % 5}]:\n" for n in range(100))
    archive = archive_of({"a.log": shared + "[rank2]: 50%\r[rank2]: 60%\rdone", "b.log": "one\n"})
    assert archive.tail(n=2)["text"].to_pylist() == ["[rank2]: 60%", "done", "one"]
    assert (len(archive.tail()), len(archive.tail(n=0)), len(archive.tail(n=0, per_rank=True))) == (11, 0, 0)
    texts = archive.tail(n=2, per_rank=True)["text"].to_pylist()
    assert len(texts) == 10 and texts[2:6] == [
        "[rank1]: step 91",
        "[rank1]: step 96",
        "[rank2]: 50%",
        "[rank2]: 60%",
    ]


def test_tail_and_ranks_agree(examples):
    columns = ["run", "rank", "file", "line"]
    assert examples.tail(per_rank=True).select(columns) == examples.ranks().select(columns)


def test_the_odd_rank_of_1024_stands_out(archive_of, cli):
    words = {700: "reading shard 5"}
    logs = {f"job/rank{n}.log": f"step 4\n{words.get(n, f'waiting on 10.0.{n}.1')}\n" for n in range(1024)}
    lines = [line.strip() for line in cli(archive_of(logs), "tail", "--per-rank").stdout.splitlines()]
    assert len(lines) == 7
    assert lines[1::3] == ["ranks 0-699,701-1023 (1,023 ranks)", "rank 700"] and lines[-1] == words[700]


def test_the_flags_of_grep(archive_of, cli):
    archive = archive_of({"x/a.log": "id=17 id=4\nnone\n", "x/b[1].log": "id=5\n", "y/a.log": "id=6\n"})

    def printed(*arguments):
        return [line.split("/")[-1] for line in cli(archive, *arguments).stdout.splitlines()]

    assert printed("-oE", r"=\d*|z*", "-m", "3") == ["a.log:1:=17", "a.log:1:=4", "b[1].log:1:=5"]
    assert printed("-v", "id") == ["a.log:2:none"]
    for glob, count in {
        "a.log": 2,
        "x": 2,
        "x/": 2,
        "y/*.log": 1,
        "b[1].log": 1,
        "[ab]*": 3,
        "og": 0,
    }.items():
        assert archive.count("id", file=glob) == len(list(archive.search("id", file=[glob]))) == count, glob


def test_counts_over_time(archive_of):
    clocks = ["08:00:00"] * 4 + ["08:59:59"] * 4 + ["11:30:00"] * 2
    archive = archive_of({"a.log": "".join(f"2025-03-02 {clock} tick\n" for clock in clocks) + "tick\n"})
    hours = [datetime(2025, 3, 2, hour, tzinfo=UTC) for hour in (8, 11)]
    assert archive.count_by("hour").to_pydict() == {"hour": hours, "count": [8, 3]}
    assert [archive.count_by(unit)["count"].to_pylist() for unit in ("minute", "day")] == [
        [4, 4, 3],
        [11],
    ]
    _, eight, gap, eleven = on_terminal(archive, "tick", "--count-by", "hour")
    assert len(eight) <= 80 and eight.count("█") * 3 // 8 == eleven.count("█") > 0
    assert gap == "⋮"


def test_only_long_output_is_paged(examples):
    long, pager = on_terminal(examples, "NCCL"), "sed s/^/paged:/"
    assert on_terminal(examples, "NCCL", PAGER=pager) == [f"paged:{line}" for line in long]
    assert on_terminal(examples, "NCCL", "-m", "2", PAGER=pager) == long[:4]
    assert on_terminal(examples, "*", PAGER="true") == []
    assert on_terminal(examples, "NCCL", PAGER="no-such-pager") == long


@pytest.mark.parametrize(
    "arguments, said",
    [
        (['"NCCL INFO"'], "Try: logsearch 'NCCL INFO'"),
        (["ECC", "sft-high-lr"], "use --run sft-high-lr"),
        (["ECC", "rank5.log"], "use --file rank5.log"),
        (["ECC", "--file", "rank55.log"], "No indexed file's path matches"),
        (
            ["Init COMPLETE", "--run", "4242", "--rank", "5", "--peer", "1"],
            "1 matching record was dropped by --peer",
        ),
        (["Init COMPLETE", "--run", "4242", "--peer", "1", "--step", "1-"], "for having no peer or step"),
        (["patterns", "Init COMPLETE", "--run", "4242", "--step", "1"], "8 matching records were dropped"),
        (["Watchdog", "4242"], "use --run 4242"),
        (["-e", '"CUDA error"', "-e", "zzzz"], "Quotes in a query are text"),
        (["--where", "grad_nrom>1"], "the closest: grad_norm"),
        (["runs", "--where", "learnign_rate>1"], "the closest: learning_rate"),
        (["metrics", "grad_nrom", "--rank", "0"], "the closest: grad_norm"),
        (["--where", "grad_norm>1e9"], ""),
        (["ECC", "--level", "critical", "--rank", "9"], ""),
    ],
)
def test_no_silent_zero(examples, cli, arguments, said):
    done = cli(examples, *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert said in done.stderr and len(done.stderr.splitlines()) == bool(said)


def test_cr_line_ends_give_the_verdict_that_lf_gives(archive_of):
    logs = {
        path.name: path.read_bytes().replace(b"\r", b"\n") for path in (ROOT / "examples/logs").glob("*.*")
    }
    logs["two.log"] = logs["pretrain-4217.out"] + logs["sft-baseline.log"]
    columns = ["run", "attempt", "outcome", "cause", "text", "ranks", "hosts"]
    by_lf, by_cr = (
        archive_of({name: text.replace(b"\n", end) for name, text in logs.items()}).why()
        for end in (b"\n", b"\r")
    )
    columns = [name for name in columns if name in by_lf.column_names]
    assert by_cr.select(columns).to_pylist() == by_lf.select(columns).to_pylist()
