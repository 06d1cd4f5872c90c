import json
import os
import pty
import subprocess
import sys
import threading

import pytest

from logsearch import Archive
from logsearch.cli import flags
from logsearch.cli.commands import COMMANDS
from logsearch.cli.indexing import index
from logsearch.cli.search import search
from logsearch.indexer.build import builder
from logsearch.search import threads

ODD = (
    b"nul\0inside \xff\xfe Ba\x1b[31mna\x1b[0mna \xd0\x9e\xd1\x88\xd0\xb8\xd0\xb1\xd0\xba\xd0\xb0\r\nbar 1\rbar 2\r"
    + b"t" * 400
)
FILES = {
    "alpha.log": "one\n[rank3]: torch.OutOfMemoryError: no room\nthree\n-- pasted (line) [x]\n",
    "beta.log": "x" * 3000 + " needle \x07\x9b2J " + "y" * 3000 + "\nthree",
    "odd.log": ODD,
}


@pytest.fixture(scope="module")
def archive(tmp_path_factory, index_of):
    folder = tmp_path_factory.mktemp("logs")
    for name, content in FILES.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return index_of(folder)


def on_terminal(cli, archive, *arguments):
    ours, theirs = pty.openpty()
    cli(archive, *arguments, capture_output=False, stdout=theirs)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen:
        return screen.read(1 << 16).decode()


def tails(done):
    return [line.rpartition("/")[2] for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    "arguments, lines",
    [
        (["three"], ["alpha.log:3:three", "beta.log:2:three"]),
        (["search", "-in", "THREE", "--run", "bet"], ["beta.log:2:three"]),
        (["three", "-m", "1", "-A", "1"], ["alpha.log:3:three", "alpha.log-4--- pasted (line) [x]"]),
        (["-- pasted (line) [x]"], ["alpha.log:4:-- pasted (line) [x]"]),
        (["-e", "one", "-e", "three", "-c"], ["3"]),
        (["-E", "^(one|three)$", "--not", "one", "-l"], ["alpha", "beta"]),
        (["bar"], ["odd.log:2:bar 1", "odd.log:2:bar 2"]),
        (["ошибка banana nul", "-c"], ["1"]),
        (["t" * 400, "-c"], ["1"]),
        (["--rank", "3", "--rank", "4", "--count-by", "run, run", "--csv"], ["run,count", "alpha,1"]),
        (["--level", "error", "--count-by", "run,rank", "--csv"], ["run,rank,count", "alpha,3,1"]),
    ],
)
def test_output_in_a_pipe(cli, archive, arguments, lines):
    done = cli(archive, *arguments)
    assert (done.returncode, tails(done), done.stderr) == (0, lines, "")


@pytest.mark.parametrize(
    "arguments",
    [
        "three",
        "search three --run alpha --run beta",
        "--run alpha search three",
        "no room --run alpha",
        "search runs",
        "--run alpha runs",
        "--run search three",
        "three --run",
        "three --run none",
        "search",
        "absent",
        "-c",
        "-c -l three",
        "-c runs",
        "-F hre -i -n -s",
        "-E t.ree -m 1 --csv --json",
        "room -C 1 -A 0",
        "room -m x",
        "room --missing colour",
        "--rank 3 --rank 4 --level error --count-by run",
        "-e three -e room --not no -l",
        "--where loss>1 --where loss<9",
        "--json",
    ],
)
def test_the_quick_way_in_answers_as_click_does(cli, archive, arguments):
    quick = cli(archive, *arguments.split())
    slow = cli(archive, f"--index={archive.path}", *arguments.split())  # a spelling that only click reads
    assert (quick.returncode, quick.stdout, quick.stderr) == (slow.returncode, slow.stdout, slow.stderr)


@pytest.mark.parametrize(
    "flag", [*flags.SEARCH, flags.RUN, *flags.FILTERS, *flags.FORMATS], ids=lambda flag: flag.spellings
)
def test_each_flag_is_read_as_click_reads_it(flag):
    values = [[]] * 2 if flag.kind == "switch" else [[value] for value in flag.choices * 2 or ("7", "08")]
    for spelling in flag.spellings.split():
        for arguments in [spelling, *values[0]], ["a", spelling, *values[0], "b", spelling, *values[1]]:
            quick, slow = (
                flags.read_plainly(arguments, flags.OF_SEARCH),
                search.make_context("search", [*arguments]).params,
            )
            assert {**quick, "archive": None} == {**slow, "archive": None}


@pytest.mark.parametrize("flag", flags.OF_INDEX[:-1], ids=lambda flag: flag.spellings)
def test_each_usual_flag_of_index_is_read_as_click_reads_it(flag):
    arguments = ["a", flag.spellings, *([] if flag.kind == "switch" else flag.choices[-1:] or ["7"]), "b"]
    quick, slow = (
        flags.read_plainly(arguments, flags.OF_INDEX),
        index.make_context("index", [*arguments]).params,
    )
    assert quick.pop("words") == slow["paths"] and quick.pop("archive") is None
    assert quick.items() <= slow.items()
    assert flags.read_plainly(["a", "--jobs", "0"], flags.OF_INDEX) is None


@pytest.mark.parametrize("line", ["-" * 40, "--lr=0.1 --seed=2 \\", "- item", "--rank 3 of 8"])
def test_a_pasted_line_may_start_with_a_dash(cli, archive_of, line):
    done = cli(archive_of({"a b.log": f"other\n{line}\n"}), line, "--run=a b")
    assert tails(done) == [f"a b.log:2:{line}"]


def test_json_has_every_field(cli, archive):
    hit = json.loads(cli(archive, "room", "--json").stdout)
    assert {"run": "alpha", "line": 2, "rank": 3, "level": "error", "time": None}.items() <= hit.items()
    assert {"file", "text", "host", "device", "channel", "peer", "transport", "step"} <= hit.keys()


def test_a_word_inside_longer_ones_gets_a_hint(cli, archive):
    done = cli(archive, "OutOfMemory", "--run", "alpha")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith("Try: logsearch '*OutOfMemory*' --run alpha\n")
    assert cli(archive, "absent").stderr == ""


@pytest.mark.parametrize(
    "typed, hint",
    [
        ("OutOf roo --run alpha", "logsearch '*OutOf* *roo*' --run alpha"),
        ("OutOf --not OutOf", "logsearch '*OutOf*' --not OutOf"),
        ("-c -e OutOf", "logsearch -c -e '*OutOf*'"),
        ("indx logs", "start with `logsearch index`"),
        ("--run alpha why", "start with `logsearch why`"),
        ("search why", ""),
    ],
)
def test_a_hint_gives_the_command_that_was_meant(cli, archive, typed, hint):
    done = cli(archive, *typed.split())
    assert done.returncode == 1 and (done.stderr.endswith(f"{hint}\n") if hint else not done.stderr)


def test_over_many_segments_the_hint_is_not_checked(cli, archive_of, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=10, batch=20, segment=20))
    done = cli(archive_of({"a.log": "nothing of that kind here\n" * 80}), "absent")
    assert done.stderr == "No whole-word match. To look inside longer words too: logsearch '*absent*'\n"


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-E", "(a"], "regular expression"),
        (["one", "--run", "alpah"], "alpha"),
        (["one", "--rank", "x"], "rank"),
        (["one", "--since", "soon"], "soon"),
        (["one", "--count-by", "colour"], "colour"),
        (["one", "--index", "/nonexistent"], "no index at"),
        (["cat", "none.log"], "none.log"),
    ],
)
def test_a_mistake_gets_one_line(cli, archive, arguments, message):
    done = cli(archive, *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_a_terminal_gets_a_harmless_window(cli, archive, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    shown = on_terminal(cli, archive, "needle")
    assert "\x1b[31m\x1b[1mneedle" in shown and r"\x07\x9b2J" in shown and len(shown) < 600
    monkeypatch.setenv("NO_COLOR", "1")
    shown = on_terminal(cli, archive, "needle")
    assert shown.startswith("beta\r\n") and "\x1b" not in shown


def test_cat_gives_the_exact_bytes(cli, archive):
    assert cli(archive, "cat", "odd.log", text=False).stdout == ODD


def test_a_closed_pipe_is_no_error(cli, archive):
    reading, writing = os.pipe()
    os.close(reading)
    done = cli(archive, "*", capture_output=False, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("redirection", ["<&- >&- 2>&-", "2>/dev/full", "2>&1 | true"])
def test_indexing_goes_on_when_nobody_listens(tmp_path, redirection):
    (tmp_path / "a.log").write_text("text\n")
    command = f'set -o pipefail; "$0" -m logsearch index "$1/a.log" --index "$1/index" {redirection}'
    assert subprocess.run(["bash", "-c", command, sys.executable, tmp_path]).returncode == 0
    assert Archive(tmp_path / "index").count("text") == 1


def test_a_word_query_imports_nothing_heavy(archive):
    command = [sys.executable, "-X", "importtime", "-m", "logsearch", "three", "--index", archive.path]
    imported = {
        line.split()[-1]
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "tantivy" in imported and imported.isdisjoint(
        {"numpy", "numba", "pyarrow", "duckdb", "rich", "click", "llvmlite"}
    )


def test_a_scan_on_several_cores_gives_the_same_hits(archive_of, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", builder.Sizes(block=5000, stretch=20_000))
    archive = archive_of({"a.log": "".join(f"[rank{n % 3}]: text {n}\n" for n in range(100_000))})
    for count in (1, 5):
        monkeypatch.setattr(threads, "usable_threads", lambda count=count: count)
        for query, options, lines in (
            ("text *7", {}, range(8, 100_001, 10)),
            ("text *7", {"rank": 1}, range(8, 100_001, 30)),
            ("text *7", {"limit": 9000}, range(8, 90_001, 10)),
            ("7$", {"regex": True}, range(8, 100_001, 10)),
        ):
            assert [hit.line for hit in archive.search(query, fields=False, **options)] == list(lines)
            assert archive.count(query, **options) == len(lines)
    assert "logsearch-search" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, archive, command):
    assert "\n    logsearch " in cli(archive, command, "--help").stdout.partition("Example")[2]


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("wh", "why"),
        ("why --run al", "alpha"),
        ("loss --run b", "beta"),
        ("diff alpha o", "odd"),
        ("loss --tra", "--transport"),
    ],
)
def test_shell_completion(cli, archive, monkeypatch, typed, offered):
    monkeypatch.setenv("_LOGSEARCH_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"logsearch {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert cli(archive).stdout.split() == [f"plain,{offered}"]
