"""Search equals the naive scan on generated logs, whatever the sizes of blocks, stretches, batches and segments."""

import random
import re
from collections import Counter
from itertools import chain
from pathlib import Path

import pytest

from logsearch import Archive
from logsearch.indexer.build import builder
from logsearch.indexer.build.builder import Sizes
from logsearch.queries.search import make_request
from logsearch.search.regex import Regex
from logsearch.store import set_listing, word_index
from logsearch.store.format2 import TemplateSegment
from tests import naive

# With a stretch for each record, a word that the index lacks cannot hide behind a neighbour's.
SIZES = {
    "a stretch per record": Sizes(block=1, batch=5000, stretch=1),
    "tiny": Sizes(block=300, batch=2000, segment=12_000, stretch=900),
    "usual": Sizes(),
}
WORDS = (
    "loss Loss LOSSES eval_loss NCCL nccl Init COMPLETE rank Rank3 OutOfMemoryError cuda a I x nan inf e E "
    "ошибка ОШИБКА Ошибка größe GRÖßE café CAFÉ λόγος ΛΌΓΟΣ 显存不足 损失 🔥 █▌ \ufffd \u00a0 µs"
).split(" ")
UNITS = ["ms", "s", "GB", "GiB", "B", "k", "it", "e", "x", "th", "d", "f", "us", "tokens"]
JOINS = [*"      ", *".,:=/-_+*()[]|\t\0\x7f", ": ", ", ", "", "", "..", "\x1b[31m", "\x1b[0m", "\x1b[K"]
JOINS += ["\\n", "\\T", "\\", "\\u003c", "\\u00", "\\u001b[1;31m", "#033[m", "[2m"]
ODD = ["\udcff", "\udcfe\udcff", "\udce0\udcab", "\x1b]0;title\x07", "\x1b(B", "\x1b[12\0", "\x1b\0", "\v"]
ENDS = [*"\n\n\n\n\n\n\r", "\r\n", "\n\n", "\r\r\n", "\n \t\n", "\x1b[A\n", "\n\x1b[0m\n"]


def digits(rng, size=None):
    size = size or rng.choice([*range(1, 13), *range(1, 21), 32, 63, 64, 65, 66, 70])
    return "".join(rng.choices(rng.choice(["0123456789", "0123456789", "01"]), k=size))


def token(rng):
    match rng.randrange(14):
        case 0 | 1:
            return digits(rng)
        case 2 | 3:
            return f"{digits(rng, rng.randint(1, 5))}.{digits(rng)}" + rng.choice(
                ["", "", "e-05", "E+00", *UNITS]
            )
        case 4:
            return ".".join(str(rng.choice([0, 1, 10, 11, 96, 240, 255])) for _ in range(4))
        case 5:
            return ".".join(digits(rng, rng.choice([1, 2, 3, 3, 4])) for _ in range(rng.randint(3, 6)))
        case 6:
            return digits(rng) + rng.choice(UNITS) + rng.choice(["", "", digits(rng, 2)])
        case 7:
            return rng.choice(["0x", "", "node", "v"]) + "".join(
                rng.choices("0123456789abcdeF", k=rng.randint(1, 18))
            )
        case 8:
            size = rng.choice([7, 8, 9, 16, 17, 24, 25, 63, 64, 65, 66, 90, 400])
            return "".join(rng.choices(rng.choice(["abcXYZ019", "ab"]), k=size))
        case 9:
            return rng.choice([*ODD, f"2025-06-{digits(rng, 2)}T10:{digits(rng, 2)}:00,{digits(rng, 3)}Z"])
    return rng.choice(WORDS)


def log(rng, lines):
    text = "".join(
        "".join(token(rng) + rng.choice(JOINS) for _ in range(rng.randint(0, 4)))
        + token(rng)
        + rng.choice(ENDS)
        for _ in range(lines)
    )
    firsts = text.encode(errors="surrogateescape").splitlines(keepends=True)
    again = [
        [first, *(naive.with_other_digits(first, rng) for _ in range(rng.choice([0, 0, 1, 3])))]
        for first in firsts
    ]
    return b"".join([b"start\n", *chain(*again), token(rng).encode(errors="surrogateescape")])


class Logs:
    def __init__(self, archive, contents):
        self.archive, self.snapshot = archive, archive.reader()
        self.files = {name: naive.records(content) for name, content in contents.items()}
        self.records = [record for records in self.files.values() for record in records]

    def check(self, queries, **options):
        """Returns whether anything matched."""
        hits = self.archive.search(queries, fields=False, **options)
        found = [(Path(hit.file).name, hit.line, hit.text, hit.context) for hit in hits]
        assert found == naive.search(self.files, queries, **options), (queries, options)
        if not options.get("before") and not options.get("after"):
            counted = {name: value for name, value in options.items() if name not in ("before", "after")}
            self.check_counts(queries, found, **counted)
        return bool(found)

    def check_counts(self, queries, found, **options):
        assert self.archive.count(queries, **options) == len(found), (queries, options)
        if options.get("limit") is None:
            runs = Counter(name.removesuffix(".log") for name, *_ in found)
            by_run = self.archive.count_by("run", queries, **options).to_pylist()
            assert {row["run"]: row["count"] for row in by_run} == runs, (queries, options)
            assert self.archive.matching_runs(queries, **options) == sorted(runs), (queries, options)

    def plain_word(self, rng):
        return rng.choice(re.findall(b"[A-Za-z]+", rng.choice(self.records).data) or [b"loss"]).decode()

    def tree(self, rng, leaf, depth=3):
        if not depth or rng.random() < 0.3:
            return leaf(rng)
        operator = rng.choice(["AND", "OR", "OR", "NOT"])
        count = 1 if operator == "NOT" else rng.randint(2, 3)
        return operator, *(self.tree(rng, leaf, depth - 1) for _ in range(count))

    def finds(self, query, record):
        """Through one open snapshot, since it is asked thousands of times."""
        return any(record.data in found.texts for found in make_request(query).blocks(self.snapshot))

    def fragment(self, rng):
        """A piece of a record: between word edges, or cut anywhere."""
        text = rng.choice(self.records).data.decode(errors=rng.choice(["replace", "surrogateescape"]))
        edges = [0, len(text), *(edge for word in re.finditer("[0-9A-Za-z]+", text) for edge in word.span())]
        start = rng.choice(edges) if rng.random() < 0.7 else rng.randrange(len(text))
        later = sorted({edge for edge in edges if edge > start})[: rng.choice([1, 1, 3, 8])] or [len(text)]
        end = rng.choice(later) if rng.random() < 0.7 else start + rng.randint(1, 30)
        fragment = text[start:end]
        return rng.choice([fragment, fragment, fragment.swapcase()]) if fragment.strip() else "loss"

    def starred(self, rng):
        text = self.fragment(rng)
        for _ in range(rng.randint(1, 2)):
            start = rng.choice([0, len(text), rng.randint(0, len(text))])
            text = f"{text[:start]}*{text[start + rng.choice([0, 0, 1, 3]) :]}"
        return text

    def pattern(self, rng):
        text = self.fragment(rng).replace("\ufffd", "")[:40]
        atoms = [re.escape(character) for character in text] or ["a"]
        for _ in range(rng.randint(0, 2)):
            n = rng.randrange(len(atoms))
            forms = [
                "(?:{})?",
                "(?:{})+",
                "(?:{})*",
                "({}|zz)",
                "({})",
                ".",
                r"\w",
                r"\d+",
                r"\b{}",
                r"{}\b",
                r"\B{}",
            ]
            forms += ["(?:{}){{1,2}}", "(?={0}){0}", "(?!q){}", "(?-i:{})", "(?i:{})", ".*", r"\s*{}", "[^a]"]
            forms += ["[0-4]", "[^1]", "[^5-9a]", "(?!1){}", "[01]+", "(?>1|{})", "(?<=[0-5]){}"]
            atoms[n] = rng.choice(forms).format(atoms[n])
        forms = ["{}", "{}", "{}", "^{}", "{}$", r"\b{}\b", "{}|loss$", r"\A{}", r"(?<!\d){}", r"{}(?!\s)"]
        return rng.choice(forms).format("".join(atoms))


@pytest.fixture(scope="module", params=[*SIZES, "some stretches unlisted"])
def logs(request, tmp_path_factory, index_of):
    rng = random.Random(request.param)
    folder = tmp_path_factory.mktemp("logs")
    contents = {f"{name}.log": log(rng, lines) for name, lines in {"a": 150, "b": 0, "c": 90}.items()}
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builder, "SIZES", SIZES.get(request.param, SIZES["tiny"]))
        if request.param not in SIZES:
            patch.setattr(set_listing, "_LEAST_ROOM", 0)
            patch.setattr(set_listing, "_STRETCH_SHARE", 8)
        logs = Logs(index_of(folder), contents)
    with logs.snapshot:
        yield logs


def test_every_word_and_dotted_number_is_found(logs):
    shapes = (rb"[0-9A-Za-z]+", rb"[0-9]+\.[0-9A-Za-z]+", rb"(?=((?:[0-9]+\.){3}[0-9]+))")
    for record in logs.records[::2]:
        for word in {word.decode() for shape in shapes for word in re.findall(shape, record.data)}:
            if len(word) > 3 and naive.holds_term(word, record.text):
                assert logs.finds(word, record), word


def test_a_pasted_record_finds_itself(logs):
    for record in logs.records:
        assert logs.finds(record.text, record)


@pytest.mark.parametrize("kind", ["terms", "stars", "fixed", "regex"])
def test_one_query(logs, kind):
    rng = random.Random(kind)
    make = {"stars": logs.starred, "regex": logs.pattern}.get(kind, logs.fragment)
    mode = {"fixed": kind == "fixed", "regex": kind == "regex"}
    found = sum(logs.check([make(rng)], match_case=rng.random() < 0.25, **mode) for _ in range(60))
    assert found > 20


def test_terms_in_any_order(logs):
    rng = random.Random(1)
    for record in rng.sample(logs.records, 40):
        terms = record.data.decode(errors="surrogateescape").split(" ")
        logs.check([" ".join(rng.sample(terms, rng.randint(1, len(terms))))])


def test_a_long_list_of_alternatives(logs):
    rng = random.Random(3)
    for kind in [None, None, "fixed", "regex"]:
        makers = [logs.pattern] if kind == "regex" else [logs.fragment, logs.starred]
        queries = [rng.choice(makers)(rng) for _ in range(rng.randint(9, 30))]
        assert logs.check(
            queries, exclude=[logs.fragment(rng)] * (not kind), **({kind: True} if kind else {})
        )


def test_alternatives_exclusions_limits_and_context(logs):
    rng = random.Random(2)
    for _ in range(50):
        kind = rng.choice([None, None, "fixed", "regex"])
        make = logs.pattern if kind == "regex" else logs.fragment
        logs.check(
            [rng.choice([make(rng), make(rng), "loss", "1"]) for _ in range(rng.randint(1, 3))],
            exclude=[rng.choice([make(rng), "a", "."]) for _ in range(rng.randint(0, 2))],
            limit=rng.choice([None, None, 0, 1, 7]),
            before=rng.choice([0, 0, 1, 3, 40]),
            after=rng.choice([0, 0, 1, 3, 40]),
            **({kind: True} if kind else {}),
        )


def test_plain_words_and_their_parts(logs):
    rng = random.Random(4)
    for _ in range(25):
        queries = [" ".join(logs.plain_word(rng) for _ in range(rng.choice([1, 1, 2]))) for _ in range(2)]
        logs.check(queries[: rng.randint(1, 2)], exclude=[logs.plain_word(rng)] * rng.randint(0, 1))
        part = logs.plain_word(rng)[rng.randint(0, 2) :][: rng.choice([3, 5, 30])] or "loss"
        logs.check([rng.choice([f"*{part}", f"*{part}*"])])


def spelled(tree):
    if isinstance(tree, str):
        return '"{}"'.format(tree.replace('"', '""'))
    return (
        f"NOT {spelled(tree[1])}" if tree[0] == "NOT" else f"({f' {tree[0]} '.join(map(spelled, tree[1:]))})"
    )


def test_queries_with_operators(logs):
    def any_text(rng):
        text = rng.choice([logs.plain_word, logs.fragment, logs.starred, neighbours])(rng)
        return text if "\x1b" not in text and len(text) < 80 and text.strip(naive.SPACE) else "loss"

    def neighbours(rng):
        runs = [run.decode(errors="surrogateescape") for run in rng.choice(logs.records).data.split()]
        at = rng.randrange(len(runs))
        return " ".join(rng.choice([run, run, run, "*", f"{run[:2]}*"]) for run in runs[at : at + 3])

    rng = random.Random(5)
    for _ in range(40):
        tree, case = (
            logs.tree(rng, rng.choice([logs.plain_word, any_text]), rng.randint(0, 3)),
            rng.random() < 0.2,
        )
        expected = [
            (name, record.line, record.text)
            for name, records in sorted(logs.files.items())
            for record in records
            if naive.satisfies(tree, record, case)
        ]
        hits = logs.archive.search(spelled(tree), operators=True, match_case=case, fields=False)
        assert [(Path(hit.file).name, hit.line, hit.text) for hit in hits] == expected, tree
        logs.check_counts(spelled(tree), expected, operators=True, match_case=case)


def test_a_star_gives_every_record(logs):
    assert logs.check(["*"])
    assert logs.archive.count("*") == logs.archive.count() == len(logs.records)


def test_a_rare_word_opens_few_word_indexes(archive_of, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", Sizes(block=300, batch=1000, segment=1000))
    archive = archive_of({"a.log": "".join(f"worker w{n}x is up\n" for n in range(3000)).encode()})
    opened, open_index = [], word_index._searcher
    monkeypatch.setattr(word_index, "_searcher", lambda path: opened.append(path) or open_index(path))
    assert [hit.line for hit in archive.search("worker w1234x")] == [1235]
    assert len(opened) == 1
    assert archive.count("worker") == 3000
    assert len(opened) > 30


def test_a_line_of_many_megabytes_with_no_line_end(archive_of):
    line = b"first " + b"filler 0.123456 " * 300_000 + b"mid\x1b[1mdle " + b"y" * 2_000_000 + b" 4815162342"
    archive = archive_of({"long.log": b"before\n" + line})
    for query in ("first 4815162342", "middle", "y*y", "*yyyy", "fir* *162342"):
        assert [(hit.line, len(hit.text)) for hit in archive.search(query)] == [(2, len(line) - 4)]
    assert archive.count("y*y*y*z") == archive.count("yyyy") == 0
    assert b"".join(archive.cat("long.log")) == b"before\n" + line


def test_a_byte_order_mark_is_not_part_of_the_first_record(archive_of):
    archive = archive_of({"job.log": "\ufeffstep 1\nstep 2\n"})
    assert [hit.text for hit in archive.search("^step", regex=True)] == ["step 1", "step 2"]


def test_elsewhere_it_is_text(archive_of):
    archive = archive_of({"a.log": "\ufeffstep 1\n\ufeffstep 2\n", "b.log": "\ufeff\n\ufeff\n"})
    assert [hit.text for hit in archive.search("*")] == ["step 1", "\ufeffstep 2", "\ufeff"]
    assert (archive.count("\ufeff"), archive.count("^step", regex=True), archive.count()) == (2, 1, 3)


def test_python_sees_only_templates_where_digits_do_not_matter(archive_of, monkeypatch):
    archive = archive_of({"a.log": "".join(f"step {n} ok\nstep {n} bad\n" for n in range(1000, 3000))})
    seen, decoded = [], Regex._decoded
    monkeypatch.setattr(Regex, "_decoded", lambda self, record: seen.append(record) or decoded(self, record))
    assert (archive.count(r"\d+ (?!ok)", regex=True), len(seen)) == (2000, 2)
    assert archive.count(r"[2]\d\d[78] (?!ok)", regex=True) == 200
    assert len([record for record in seen if record.endswith(b"ok")]) == 2


def test_a_time_or_a_level_skips_stretches_and_segments(archive_of, monkeypatch):
    monkeypatch.setattr(builder, "SIZES", Sizes(block=1, batch=2000, segment=4000, stretch=200))
    text = "".join(
        f"2025-06-{day:02} {hour:02}:00:00 INFO fine\n" for day in range(1, 31) for hour in range(24)
    )
    archive = archive_of(
        {"a.log": f"{text}ERROR: late\n", "b.log": "I0615 10:00:30.0 7 a.py:1] 2025-06-15 fine\n"}
    )
    read, stretch = [], TemplateSegment.stretch
    monkeypatch.setattr(
        TemplateSegment, "stretch", lambda self, n: read.append((self.path, n)) or stretch(self, n)
    )
    assert archive.count("fine", run="a", since="2025-06-15", until="2025-06-15") == 24
    assert archive.count(level="error") == 1
    assert len({*read}) < 9
    assert archive.count(run="b", since="2000-01-01") == 1


def test_blocks_that_a_grown_file_has_left_are_not_counted(tmp_path):
    archive = Archive(tmp_path / "index")
    (tmp_path / "b.log").write_text("word\n")
    for text in ("word\nwo", "word\nword\n"):
        (tmp_path / "a.log").write_text(text)
        archive.index(tmp_path / "a.log", tmp_path / "b.log")
    assert archive.count("word") == len(list(archive.search("word"))) == 3
