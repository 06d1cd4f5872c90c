"""Runs the ```console blocks of the README and the docs, and compares what they show with what is printed.

Each page gets a scratch folder that holds a copy of examples/, and its commands run there in order. A page that
does not begin by indexing starts with examples/logs indexed. In shown output, `...` stands for any text, spacing
is free, and the lines must appear in order. A command must exit with 0, or with N if it ends in `# exits N`.
"""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from logsearch import Archive
from logsearch.cli.commands import COMMANDS
from logsearch.formats.messages import Role

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def sessions(page):
    """Each `$ logsearch ...` command of a page, with the output lines shown under it."""
    found = []
    for block in re.findall(r"^ *```console\n(.*?)^ *```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        for part in re.split(r"^ *\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
            command, *shown = part.splitlines()
            if command.startswith("logsearch "):
                found.append((command, [line for line in shown if line.strip()]))
    return found


def first_missing(shown, output):
    """The first shown line that the output lacks, after the lines before it."""
    printed = (" ".join(line.split()) for line in output.splitlines())
    for line in shown:
        if line.strip() != "...":
            pattern = ".*".join(re.escape(part.strip()) for part in " ".join(line.split()).split("..."))
            if not any(re.fullmatch(pattern, candidate) for candidate in printed):
                return line
    return None


def shell(command, folder):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
    environment.pop("LOGSEARCH_INDEX", None)
    script = f'set -o pipefail; logsearch() {{ {shlex.quote(sys.executable)} -m logsearch "$@"; }}; {command}'
    return subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        env=environment,
        encoding="utf-8",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


@pytest.mark.parametrize("page", [page for page in PAGES if sessions(page)], ids=lambda page: page.name)
def test_commands_print_what_the_page_shows(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns(".logsearch"))
    (tmp_path / ".logsearch").mkdir()
    commands = sessions(page)
    if not commands[0][0].startswith("logsearch index "):
        commands.insert(0, ("logsearch index examples/logs", []))
    for command, shown in commands:
        done = shell(command, tmp_path)
        status = re.search(r"# exits (\d+)$", command)
        report = f"$ {command}\n{done.stdout}"
        assert done.returncode == (int(status[1]) if status else 0), report
        assert first_missing(shown, done.stdout) is None, report


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```pycon" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_the_python_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns(".logsearch"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGSEARCH_INDEX", str(tmp_path / "index"))
    Archive().index("examples/logs")
    failed, tried = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert tried and not failed


def test_shown_lines_must_be_whole_and_in_order():
    output = "one  1.5 s\ntwo /tmp/a.log:3\nthree\n"
    assert first_missing(["one ... s", "...", "two ...a.log:3"], output) is None
    assert first_missing(["three", "one ..."], output) == "one ..."
    assert first_missing(["two"], output) == "two"


def test_every_command_is_documented():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in COMMANDS if not re.search(rf"(logsearch |`){name}\b", text)] == []


def test_every_role_of_a_message_is_documented():
    text = (ROOT / "docs/adding-formats.md").read_text("utf-8")
    assert [role for role in Role if f"`{role}`" not in text] == []


def anchors(page):
    """Those that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "examples" / "README.md"], ids=lambda page: page.name
)
def test_links_lead_to_files_and_headings(page):
    def is_there(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)]*))?\)", prose)
    assert [link for link in links if not is_there(*link)] == []
