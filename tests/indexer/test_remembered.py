"""What an index remembers between calls: its paths with their options, and what was removed."""

import gzip
import os
import time

import pytest

from logsearch import LogsearchError

CHINESE = "".join(
    f"step {n} loss 1.5\n保存模型 {n}\n" * (1 if n < 3 else 0) + f"plain {n}\n" for n in range(200)
)


def again(site, **options):
    return site.archive.index(engine="cpu", **options)


def test_no_path_takes_every_path_with_its_options(site):
    for name in "a/1.log", "a/1.tmp", "b/x-7.log", "b/notes.txt", "c/1.log":
        site.write(name, site.lines(name, 3))
    site.index("a", exclude="*.tmp", run="all-a")
    site.index("b", include="*.log", run_pattern=r"x-(\d+)")
    for name in "a/2.log", "a/2.tmp", "b/x-8.log.1", "b/more.txt":
        site.write(name, site.lines(name, 3))
    site.write("b/old.tar", site.tar({"x-9.log": b"nine\n", "y.txt": b"text\n"}))
    assert again(site).problems == []
    expected = {
        "all-a": ["a/1.log", "a/2.log"],
        "7": ["b/x-7.log"],
        "8": ["b/x-8.log.1"],
        "9": ["b/old.tar!/x-9.log"],
    }
    assert site.runs() == expected
    assert site.index("a").files == 0
    assert site.index("a", exclude="").files == 2


def test_no_path_needs_an_index_and_outlives_a_path(site):
    with pytest.raises(LogsearchError, match="no index"):
        again(site)
    site.write("a.log", "a\n")
    site.write("b.log", "b\n")
    site.index("a.log", "b.log")
    (site / "a.log").unlink()
    site.append("b.log", "c\n")
    heard = []
    assert again(site, announce=heard.append)[:3] == (1, 2, 1)
    assert f"{site / 'a.log'}: no longer there" in heard


def test_an_encoding_is_remembered_and_corrects_an_earlier_reading(site):
    site.write("cn/a.log", CHINESE.encode("gbk"))
    site.write("b.log", "café\n")
    assert site.index().undecoded == [str(site / "cn/a.log")]
    assert site.index("cn", encoding="GBK").undecoded == []
    site.append("cn/a.log", "完\n".encode("gbk") + b"\xff\n")
    site.index()
    assert site.stored() == [("b.log", "café\n".encode()), ("cn/a.log", f"{CHINESE}完\n\\xff\n".encode())]


@pytest.mark.parametrize("name", ["a.log", "output"])
def test_utf16_with_no_mark_is_named(site, cli, name):
    site.write(name, "step 1 loss 2.5\n".encode("utf-16-le") * 9)
    assert (
        f"{name}: not text in UTF-8" in (said := cli(site.archive, "index", site.logs).stderr)
        and "--encoding" in said
    )
    site.index(encoding="utf-16-le")
    assert site.stored() == [(name, b"step 1 loss 2.5\n" * 9)]


@pytest.mark.parametrize(
    "option",
    [{"encoding": "klingon"}, {"encoding": "base64"}, {"timezone": "Mars/Base"}, {"timezone": "../x"}],
)
def test_a_mistaken_option_is_refused(site, option):
    with pytest.raises(LogsearchError, match="--encoding takes|no time zone"):
        site.index(**option)


@pytest.fixture
def three(site):
    for name in "exp1", "exp10", "exp11":
        site.write(f"{name}.log", site.lines(name, 5))
    site.index()
    return site


def test_a_script_that_repeats_rm_removes_no_other_run(three, cli):
    assert [cli(three.archive, "rm", "--run", "exp1").returncode for _ in range(2)] == [0, 2]
    assert "-y" in cli(three.archive, "rm", "--run", "exp*").stderr
    with pytest.raises(LogsearchError, match="no run matches"):
        three.archive.rm("exp1")
    assert list(three.runs()) == ["exp10", "exp11"]
    assert cli(three.archive, "rm", "--run", "exp*", "-y").stdout.split() == ["exp10", "exp11"]


def test_rm_by_age_goes_by_the_newest_file(three, cli):
    three.write("exp11.err", "late\n")
    for name in "exp1", "exp11":
        os.utime(three / f"{name}.log", (time.time() - 100 * 86400,) * 2)
    three.index()
    assert cli(three.archive, "rm", "--older-than", "90d").returncode == 2
    assert three.archive.rm(older_than="200d") == []
    assert cli(three.archive, "rm", "--older-than", "90d", "-y").stdout == "exp1\n"


def test_what_was_removed_stays_removed(three):
    three.write("t.tar", three.tar({"a.log": b"a\n", "b.log": b"b\n"}))
    three.index("exp1.log", ".")
    three.archive.rm(["exp1", "exp10", "t/a"])
    status = os.stat(three / "exp10.log")
    three.write("exp10.log.1.gz", gzip.compress((three / "exp10.log").read_bytes()))
    os.utime(three / "exp10.log.1.gz", ns=(status.st_atime_ns, status.st_mtime_ns))
    (three / "exp10.log").unlink()
    assert again(three).skipped == {"removed": 3}
    assert three.index(checksum=True).files == again(three).files == 0
    assert list(three.runs()) == ["exp11", "t/b"]
    assert three.index("exp1.log").files == 1
    assert again(three, force=True).files == 2


def test_a_removed_log_that_grows_comes_back_whole(three):
    three.archive.rm("*")
    assert three.index().files == 0
    os.utime(three / "exp1.log", (1, 1))
    three.append("exp1.log", "more\n")
    three.index()
    assert three.stored() == [("exp1.log", three.lines("exp1", 5) + b"more\n")]
