import gzip
import lzma
import os
import random
from pathlib import Path

import pytest
import zstandard

from logsearch import LogsearchError
from logsearch.indexer.sources import object_file

SECRETS = ("DUMMYKEYID", "dummy/secret", "hunter2")


@pytest.fixture(autouse=True)
def short_ranges(monkeypatch):
    monkeypatch.setattr(object_file, "FIRST_RANGE", 8 << 10)
    monkeypatch.setattr(object_file, "LARGEST_RANGE", 32 << 10)


@pytest.fixture
def index(site, bucket):
    def run(key="logs/", **options):
        return site.archive.index(f"{bucket.url}/{key}", engine="cpu", **options)

    return run


@pytest.fixture
def stored(site, bucket):
    return lambda: [(path.removeprefix(f"{bucket.url}/logs/"), text) for path, text in site.stored()]


@pytest.fixture
def mixed(site, bucket):
    """The same files in a bucket and in a folder."""
    files = {
        "long.log": site.lines("long", 8000),
        "a b+c%20?#::é.log": site.lines("odd", 3),
        "x.log.gz": gzip.compress(site.lines("gzip", 3000)),
        "y.log.zst": zstandard.compress(site.lines("zstd", 300)),
        "old.tar": site.tar({"w.pt": bytes(200_000), "z.log.xz": lzma.compress(site.lines("xz", 30))}),
        "old.zip": site.zip({"seed1.log": site.lines("zip", 2000)}),
        "job/model.safetensors": b"\0\1" * 50,
        "job/.git/HEAD": b"ref\n",
        "job/empty.log": b"",
        "copy/index.json": b"{}\n",
        "copy/writer.lock": b"holder\n",
        **{f"job/rank{rank}.log": site.lines(f"rank {rank}", 20) for rank in range(20)},
    }
    for name, content in files.items():
        site.write(name, content)
        bucket.put(f"logs/{name}", content)
    bucket.put("logs/job/", b"")
    bucket.put("logs2/other.log", b"beside the prefix\n")
    bucket.requests()


def contents(archive):
    runs = archive.runs().select(["run", "files", "lines", "bytes"]).to_pylist()
    return runs, [
        (hit.run, hit.file.split("/logs/", 1)[1], hit.line, hit.text) for hit in archive.search("2")
    ]


def test_a_prefix_gives_what_a_folder_does_and_then_costs_only_its_listing(
    site, bucket, mixed, index, small, index_of
):
    summary = index("logs")
    assert summary.problems == [] and summary.skipped["binary"] == 2
    assert contents(site.archive) == contents(index_of(site.logs))
    assert b"".join(site.archive.cat(f"{bucket.url}/logs/long.log")) == (site / "long.log").read_bytes()
    assert not [path for _, path, _ in bucket.requests() if path.endswith("safetensors")]
    assert index().bytes == 0
    assert [kind for kind, _, _ in bucket.requests()] == ["HEAD", "LIST", "LIST", "LIST"]  # two pages


def test_objects_on_a_cluster(site, mixed, index, small, cluster, index_of):
    assert index(scheduler=cluster.client).problems == []
    assert contents(site.archive) == contents(index_of(site.logs))


def test_a_source_that_only_the_client_has(site, cluster):
    import fsspec

    fsspec.filesystem("memory").pipe("/only/here.log", b"text\n")
    with pytest.raises(LogsearchError, match="the worker at tcp://.*: it cannot see memory://only/here.log"):
        site.archive.index("memory://only", scheduler=cluster.client)
    site.archive.index("memory://only")
    assert site.stored() == [("memory://only/here.log", b"text\n")]


def test_a_bucket_an_object_and_excludes(site, bucket, index):
    for key in ("logs/a.log", "logs/tmp/deep/b.log", "logs/c.log"):
        bucket.put(key, key.encode())
    index("logs/c.log")
    assert index("", exclude=["tmp"]).skipped == {"excluded": 1}
    assert sorted(site.runs()) == ["c", "logs/a"]


def test_objects_that_grow_move_and_are_compressed_keep_each_line_once(site, bucket, index, stored):
    text = site.lines("train", 3000)
    bucket.put("logs/running/7/train.log", text[:30_001])
    index()
    bucket.put("logs/running/7/train.log", text[:50_000])
    assert index().bytes == 19_999
    bucket.delete("logs/running/7/train.log")
    bucket.put("logs/running/7/train.log.gz", gzip.compress(text))
    index()
    bucket.delete("logs/running/7/train.log.gz")
    bucket.put("logs/done/7/train.log.gz", gzip.compress(text))
    assert index("logs/done/").bytes == 0
    assert stored() == [("done/7/train.log.gz", text)]


@pytest.mark.parametrize("faults", [{"drop": 2}, {"pass": 3, "drop": 2}, {"busy": 2}])
def test_passing_faults_are_retried(site, bucket, index, stored, faults):
    bucket.put("logs/a.log", text := site.lines("a", 6000))
    bucket.spoil(faults)
    assert index().problems == []
    assert stored() == [("a.log", text)]
    assert sum(size for kind, _, size in bucket.requests() if kind == "GET") > len(text)


def test_a_lasting_fault_keeps_the_start_and_the_next_run_adds_the_rest(site, bucket, index, stored):
    bucket.put("logs/a.log", text := site.lines("a", 6000))
    bucket.spoil({"pass": 2, "deny": 99})
    assert index().problems == [(f"{bucket.url}/logs/a.log", "access denied (AccessDenied)")]
    assert stored() == [("a.log", text[: 40 << 10])]
    bucket.requests()
    assert index().problems == []
    assert stored() == [("a.log", text)]


def test_two_versions_of_an_object_are_never_mixed(site, bucket, index, stored, monkeypatch):
    old, new, fetch = site.lines("old", 6000), site.lines("new", 6000), object_file._fetch
    bucket.put("logs/a.log", old)

    def replace_midway(source, start, end):
        if start:
            bucket.put("logs/a.log", new)
        return fetch(source, start, end)

    monkeypatch.setattr(object_file, "_fetch", replace_midway)
    [problem] = index().problems
    assert "replaced while it was read" in problem.reason
    assert index().problems == []
    assert stored() == [("a.log", new), ("a.log", old[: 8 << 10])]


def test_any_order_of_reads_gives_the_objects_bytes(bucket):
    from logsearch.indexer.sources.objects import look_at_object

    draw = random.Random(0)
    bucket.put("blob", data := draw.randbytes(300_000))
    with object_file.open_object(look_at_object(f"{bucket.url}/blob"), same_stamp=True) as file:
        for _ in range(20):
            at = file.seek(draw.choice([file.tell(), file.tell() + 20_000, draw.randrange(len(data))]))
            size = draw.randrange(70_000)
            assert file.read(size) == data[at : at + size]


def test_a_split_object_is_fetched_about_once(site, bucket, index, small, stored):
    bucket.put("logs/a.log", text := site.lines("a", 8000))
    index()
    assert stored() == [("a.log", text)]
    assert len(site.segments()) > 2
    assert sum(size for kind, _, size in bucket.requests() if kind == "GET") < 2.2 * len(text)


@pytest.mark.parametrize(
    "url, message",
    [
        ("{}/typo/", "typo/: no such object or prefix"),
        ("{}/*.log", "a URL takes no wildcards"),
        ("{}-typo", "typo: no such bucket"),
        ("s3://", "names no bucket"),
        ("pigeon://loft/a", "no protocol that fsspec knows"),
    ],
)
def test_a_wrong_url_leaves_no_index(site, bucket, url, message):
    with pytest.raises(LogsearchError, match=message):
        site.archive.index(url.format(bucket.url))
    assert not os.path.exists(site.archive.path)


@pytest.mark.parametrize(
    "url",
    [
        "s3://DUMMYKEYID:hunter2@{}/logs",
        "S3://DUMMYKEYID:12/hunter2@{}/logs",
        "s3://{}/a.log?X-Amz-Security-Token=hunter2",
        "simplecache::s3://DUMMYKEYID:hunter2@{}/logs",
    ],
)
def test_a_url_with_credentials_is_refused_unprinted(site, bucket, url):
    with pytest.raises(LogsearchError, match="URL") as caught:
        site.archive.index(site.logs, url.format(bucket.name))
    assert not any(secret in str(caught.value) for secret in SECRETS)
    assert not os.path.exists(site.archive.path) and bucket.requests() == []


def test_credentials_reach_no_message_and_no_file(site, bucket, cli):
    bucket.put("a.log", b"one\n")
    bucket.put("b.log", b"two\n")
    bucket.spoil({"deny": 1})
    done = cli(site.archive, "index", bucket.url)
    assert done.returncode == 2 and ".log: access denied (AccessDenied)\n" in done.stderr
    assert len(site.stored()) == 1
    written = b"".join(path.read_bytes() for path in Path(site.archive.path).rglob("*") if path.is_file())
    assert not any(secret in done.stderr or secret.encode() in written for secret in SECRETS)


def test_no_server_and_no_credentials_are_one_line_each(site, bucket, cli, deaf, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://{deaf}")
        done = cli(site.archive, "index", bucket.url)
    assert (done.returncode, done.stderr) == (2, f"logsearch: {bucket.url}: cannot reach the server\n")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    done = cli(site.archive, "index", bucket.url)
    assert done.returncode == 2 and done.stderr.startswith(f"logsearch: {bucket.url}: no credentials found")
    assert done.stderr.count("\n") == 1


def test_a_file_url_is_a_path(site):
    site.write("a.log", "text\n")
    site.archive.index(f"file://{site.logs}")
    assert site.index().unchanged == 1


def test_keys_with_an_empty_folder_name_are_read(bucket, index, stored):
    keys = ["/top.log", "job//a.log", "job/a.log"]
    for key in keys:
        bucket.put(f"logs/{key}", key.encode())
    assert index("logs").problems == []
    assert stored() == [(key, key.encode()) for key in keys]
    assert index("logs").unchanged == 3


def test_an_archived_object_is_named_once_and_read_when_it_is_back(bucket, index, stored):
    bucket.put("logs/cold.log", b"cold\n", "GLACIER")
    [problem] = index().problems
    assert problem.path.endswith("cold.log") and "archive storage class" in problem.reason
    assert ((again := index()).problems, again.skipped) == ([], {"archived": 1})
    bucket.put("logs/cold.log", b"cold\n")
    assert index().problems == [] and stored() == [("cold.log", b"cold\n")]
