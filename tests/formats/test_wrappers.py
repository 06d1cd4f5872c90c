"""Behind any wrapper, and any pair of them, a log gives the answers that it gives bare."""

import tracemalloc
from itertools import permutations, product
from pathlib import Path

import pytest

from bench.wrappers import WRAPPERS, answers, indexed, kept_share, wrap
from logsearch import Archive
from logsearch.formats.files import built_in, entries
from logsearch.indexer.build import builder
from logsearch.indexer.sources.kinds import kind_of
from tests.metrics.formats import FORMATS

ROOT = Path(__file__).parents[2]
SAMPLES = [sample.values["line"] for sample in entries(built_in(), "sample") if sample.file.name != "cri"]
FAILURE = """\
------------------------ arguments ------------------------
  bf16 ............................................ True
  hidden_size ..................................... 4096
config = {
  "optimizer": {"lr": 0.0003, "betas": [0.9, 0.95]},
  "seed": 7
}
\r 50%|#    | 1/2 [00:01<00:01,  1.00it/s, loss=2.5]\r100%|#####| 2/2 [00:02<00:00,  1.00it/s, loss=2.25]

\x1b[32mstep: 3\x1b[0m  loss: 2.125  größe: 1.5 🔥
Traceback (most recent call last):
  File "train.py", line 3, in <module>
    main()
KeyError: 'mask'
"""
LOGS = {"samples": "\n".join([*SAMPLES, *FORMATS]).encode(), "failure": FAILURE.encode()}
SOME_SAMPLES = "\n".join([*SAMPLES, *FORMATS][::8]).encode()


def assert_same(tmp_path, logs, stacks):
    wrapped = {
        f"{name}~{n}": wrap(text, *stack) for name, text in logs.items() for n, stack in enumerate(stacks)
    }
    for kind, runs in answers(indexed(tmp_path, logs | wrapped), patterns=True).items():
        assert any(runs[name] for name in logs), kind
        for name, (n, stack) in product(logs, enumerate(stacks)):
            assert runs[f"{name}~{n}"] == runs[name], (kind, name, stack)


def test_each_wrapper(tmp_path):
    examples = {path.stem: path.read_bytes() for path in (ROOT / "examples/logs").glob("*.*")}
    assert_same(tmp_path, LOGS | examples, [(name,) for name in WRAPPERS])


def test_each_pair_of_wrappers(tmp_path):
    pairs = list(permutations(WRAPPERS, 2))
    assert_same(tmp_path / "all", {"failure": LOGS["failure"], "some": SOME_SAMPLES}, pairs)
    assert_same(tmp_path / "some", LOGS, pairs[:: len(WRAPPERS)])


def test_each_failure_by_itself(tmp_path):
    samples = [sample.values for sample in entries(built_in(), "sample") if "cause" in sample.values]
    logs = {
        f"failure{n}": f"seed set to 7\nstep 1 | loss 2.5\n{sample['line']}\n".encode()
        for n, sample in enumerate(samples)
    }
    assert_same(tmp_path, logs, [("pdsh", "CRI"), ("Ray", "Docker's json-file"), ("srun", "syslog")])


@pytest.mark.parametrize(
    "sizes", [builder.Sizes(1, 1, 2000, stretch=1), builder.Sizes(100, 300, stretch=200)]
)
def test_parts_stay_together_whatever_the_sizes(tmp_path, monkeypatch, sizes):
    monkeypatch.setattr(builder, "SIZES", sizes)
    assert_same(tmp_path, {"failure": LOGS["failure"]}, [("CRI",), ("Docker's json-file", "CRI")])


@pytest.mark.parametrize("stack", [(), ("srun",), ("Docker's json-file",), ("syslog", "CRI")])
def test_no_break_spaces_are_read_as_spaces(tmp_path, stack):
    pasted = {f"{name}~": text.replace(b" ", "\xa0".encode()) for name, text in LOGS.items()}
    logs = LOGS | {name: wrap(text, *stack) for name, text in pasted.items()}
    for kind, runs in answers(indexed(tmp_path, logs), patterns=True).items():
        assert any(runs[name] for name in LOGS), kind
        for name in LOGS:
            assert runs[f"{name}~"] == runs[name], (kind, name)


def test_search_and_cat_see_the_wrapped_text(archive_of):
    text = wrap(b"\rERROR step 7 | loss 2.5\rstep 8 | loss 2.25\n", "Docker's json-file")
    archive = archive_of({"a.log": text})
    assert b"".join(archive.cat("a.log")) == text
    for filters in {"level": "error"}, {"step": 8}, {"where": "loss<2.4"}, {"since": "2025-03-02"}:
        assert [hit.text for hit in archive.search("stdout", **filters)] == [text.decode().strip()]
    assert archive.count(step=9) == 0
    assert archive.sql("SELECT line, step FROM records").to_pylist() == [{"line": 1, "step": 7}]


def test_a_line_that_docker_cut_is_joined(archive_of):
    line = "step 7 | " + "x" * 16_367 + " | loss 2.625\n"
    parts = (line[:16_384], line[16_384:].replace("\n", "\\n"))
    archive = archive_of({"a.log": "".join(f'{{"log":"{part}","stream":"stdout"}}\n' for part in parts)})
    assert archive.metrics("loss").select(["step", "value", "line"]).to_pylist() == [
        {"step": 7, "value": 2.625, "line": 1}
    ]
    assert [hit.line for hit in archive.search(where="loss>2.6")] == [1]


@pytest.mark.parametrize(
    "line",
    [
        "Step #015 loss 0.5",
        "fp16: enabled",
        "layer1.0.conv1.weight: missing",
        "gpu0: 45.5 GB",
        "python3: can't open file 'a.py'",
        "slurmstepd-gpu07: error: no memory",
        "epoch_1   | 0.5 |",
        "(see pid=7 above",
        "Jun  1 10:00:00 Saving model: /data",
    ],
)
def test_what_only_looks_like_a_prefix_is_none(line):
    [row] = Archive("none").explain(line)
    assert (row["speaker"], row["host"]) == (None, None) and line.endswith(row["message"])


def test_a_damaged_wrapper_gives_no_error():
    whole = wrap(FAILURE.encode(), "syslog", "Docker's json-file", "CRI")
    lines = [line[:size] for line in whole.splitlines()[::3] for size in range(1, len(line), 3)]
    lines += [
        b'{"log":"' + tail
        for tail in (b"\\", b"\\u", b"\\ud83d", b"\\ud83d\\u", b"\\r" * 9000, b"#015" * 9000)
    ]
    assert len(Archive("none").explain(b"\n".join(lines))) > len(lines) / 2


def test_real_logs(corpus_folder, tmp_path):
    paths = [
        path for path in sorted(corpus_folder.rglob("*")) if path.is_file() and path.stat().st_size < 60_000
    ]
    logs = {f"log{n}": path.read_bytes() for n, path in enumerate(paths)}
    logs = {run: b"" if kind_of(f"{run}.log", text[:4096]) != "job" else text for run, text in logs.items()}
    stacks = list(WRAPPERS)
    wrapped = {run: wrap(text, stacks[n % len(stacks)]) for n, (run, text) in enumerate(logs.items())}
    shares = kept_share(answers(indexed(tmp_path / "a", logs)), answers(indexed(tmp_path / "b", wrapped)))
    assert min(shares.values()) >= 0.98, shares


@pytest.mark.parametrize("colour", ["\\u001b[32m", "\\u001B[1;32m", "#033[m", "#033[0;1;32m"])
@pytest.mark.parametrize("word", ["loss", "größe", "7", "81234", "12345678", "10.0.0.17", "125ms", "gpu3"])
def test_a_word_starts_after_an_escaped_colour(archive_of, colour, word):
    lines = [f"{'.' * before}{colour}{word}" for before in range(48, 66)]
    others = [f"[32m{word}", f"#33[32m{word}", f"u001b[32m{word}", f"{colour}m{word}", f"m{word}"]
    archive = archive_of({"a.log": "\n".join(others + lines)})
    assert [hit.text for hit in archive.search(word)] == lines


def test_where_finds_a_metric_that_only_its_format_names(archive_of):
    sample = next(each for each in entries(built_in(), "sample") if "busbw" in each.values.get("metrics", ()))
    header = "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n"
    archive = archive_of({"a.log": header + sample.values["line"].splitlines()[-1]})
    assert [hit.line for hit in archive.search(where="busbw>0")] == [2]


@pytest.mark.parametrize("wrapper", ["syslog", "Docker's json-file"])
def test_a_wrapped_line_of_many_redraws_takes_little_memory(archive_of, wrapper):
    line = wrap(b"".join(b"\rstep %d | loss 2.5 |#####|" % n for n in range(20_000)) + b"\n", wrapper)
    tracemalloc.start()
    archive, rows = archive_of({"a.log": line}), Archive("none").explain(line[:50_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(archive.metrics("loss")) == 20_000 and peak < 200e6
    assert sum(len(row["text"]) for row in rows) < 10 * 50_000


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "cn014: ",
        "2025-03-02T08:15:00.12Z stdout F ",
        "[2025-06-02 09:00:00,000] [INFO] [launch.py:164:main] ",
    ],
)
def test_a_byte_order_mark_changes_no_answer(tmp_path, prefix):
    text = f"{prefix}dist_world_size=4\n{prefix}step 1 | loss 2.5\n".encode()
    logs = {"plain": text, "marked": b"\xef\xbb\xbf" + text}
    for kind, runs in answers(indexed(tmp_path, logs), patterns=True).items():
        assert runs["marked"] == runs["plain"], kind
