"""The flags of `search` and the usual ones of `index`, declared once for click and for the quick way in.

Other commands share some of them.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from logsearch.finding.choices import MAY_BE_MISSING, ORDERS


class Flag(NamedTuple):
    """A "switch" gives `value`, and a "count" a number. "texts" gives a tuple, and a "list" joins it with commas."""

    spellings: str
    name: str  # of the command's argument
    kind: Literal["switch", "text", "count", "texts", "list"]
    metavar: str | None
    help: str
    value: bool | str = True
    choices: tuple[str, ...] = ()
    least: int = 0  # of a count

    def of(self, given: list[Any]) -> Any:
        """The argument, from what each use of the flag gave."""
        if self.kind == "texts":
            return tuple(given)
        if not given:
            return False if self.kind == "switch" and self.value is True else None
        return ",".join(given) if self.kind == "list" else given[-1]


# fmt: off
INDEX = Flag("--index", "archive", "text", "DIR", "The index. Default: $LOGSEARCH_INDEX, else the nearest .logsearch/.")
RUN = Flag("--run", "run", "texts", "RUN", "Only this run: a name, a glob or part of a name. Repeatable.")
FORMATS = (
    Flag("--json", "output_format", "switch", None, "Print JSON Lines.", "json"),
    Flag("--csv", "output_format", "switch", None, "Print CSV.", "csv"),
)
FILTERS = (
    Flag("--rank", "rank", "list", "LIST", "Global ranks, such as 0,4-7."),
    Flag("--device", "device", "list", "LIST", "CUDA devices."),
    Flag("--channel", "channel", "list", "LIST", "NCCL channels."),
    Flag("--peer", "peer", "list", "LIST", "The rank at the other end of a link."),
    Flag("--step", "step", "list", "LIST", "Training steps, such as 100-200."),
    Flag("--host", "host", "list", "GLOB", "Hosts: globs, or lists such as 'gpu-[01-03,07]'."),
    Flag("--transport", "transport", "list", "GLOB", "NCCL transports, such as 'NET/*'."),
    Flag("--level", "level", "text", "LEVEL", "This level and worse: debug, info, warning, error, critical."),
    Flag("--since", "since", "text", "TIME", "From this ISO 8601 time, or from this long ago (2h, 3d)."),
    Flag("--until", "until", "text", "TIME", "Up to this time."),
    Flag("--where", "where", "texts", "TEST", "Records with such a metric: 'grad_norm>100'."),
    Flag("--file", "file", "texts", "GLOB", "Files whose path ends so, or that lie in such a folder. Repeatable."),
)
CONTEXT = (
    Flag("-A --after-context", "after", "count", "N", "Also print N records after."),
    Flag("-B --before-context", "before", "count", "N", "Also print N records before."),
    Flag("-C --context", "context", "count", "N", "Both -A and -B."),
)
SEARCH = (
    Flag("-F --fixed-strings", "fixed", "switch", None, "The query is one literal substring."),
    Flag("-E --regex", "regex", "switch", None, "The query is a regular expression."),
    Flag("-Q --operators", "operators", "switch", None, 'The query has OR, AND, NOT, parentheses and "phrases".'),
    Flag("-e", "others", "texts", "QUERY", "Any of these queries. Repeatable."),
    Flag("--not", "exclude", "texts", "QUERY", "Drop records that match this."),
    Flag("-v --invert-match", "invert", "switch", None, "Records that do not match."),
    Flag("-s --case-sensitive", "match_case", "switch", None, "Match case."),
    Flag("-i -n", "unused", "switch", None, "Accepted, as in grep; no effect."),
    Flag("-c --count", "count", "switch", None, "Print the number of matching records."),
    Flag("-l --list-runs", "list_runs", "switch", None, "Print the runs that match."),
    Flag("--count-by", "count_by", "text", "FIELD[,FIELD]", "Count the matches by fields, or by minute, hour or day."),
    Flag("--missing", "missing", "text", None, "List those that printed no match.", choices=MAY_BE_MISSING),
    Flag("-m --max-count", "limit", "count", "N", "Stop after N hits in all."),
    Flag("-o --only-matching", "only_matching", "switch", None, "Print only the matching parts."),
    Flag("--sort", "sort", "text", None, "Merge all files and ranks into one timeline.", choices=ORDERS),
    Flag("--reverse", "reverse", "switch", None, "That timeline, the newest hit first."),
    *CONTEXT,
)
SOURCES = (
    Flag("--run", "run", "text", "NAME", "Put all these logs into this one run."),
    Flag(
        "--run-pattern", "run_pattern", "text", "REGEX",
        "Name runs by what this finds in each path: its group `run`, else its groups, else the match.",
    ),
    Flag("--exclude", "exclude", "texts", "GLOB", "Leave out these files and folders. Repeatable."),
    Flag("--include", "include", "texts", "GLOB", "Only these files. Repeatable."),
    Flag("--encoding", "encoding", "text", "NAME", "The text encoding of these logs, such as gbk. Default: UTF-8."),
    Flag(
        "--timezone", "timezone", "text", "ZONE",
        "That of stamps which state none, such as Europe/Berlin. Default: this machine's.",
    ),
    Flag(
        "--kind", "kind", "text", "KIND",
        "What these files are: job, node, accounting or other. Default: by their text.",
    ),
    Flag(
        "--regroup", "regroup", "switch", None,
        "Also join existing runs that are parts of one job. Their names may change.",
    ),
)
STORING = (
    Flag("--force", "force", "switch", None, "Also store the logs of runs that `rm` has removed."),
    Flag(
        "--checksum", "checksum", "switch", None, "Compare all of every source with what is stored, to find any edit."
    ),
    Flag("--redact", "redact", "switch", None, "Mask credentials before they are stored. The index remembers this."),
)
BUILDING = (
    Flag(
        "--facts", "facts", "switch", None, "Also work out what the reports say of each run, so that no question waits."
    ),
    Flag(
        "--engine", "engine", "text", None, "Where the kernels run. Default: auto, which says what it chose.",
        choices=("auto", "cpu", "gpu"),
    ),
    Flag(
        "--jobs", "jobs", "count", "N",
        "Cores to use. Default: all that this process may use, or each Dask worker's threads.", least=1,
    ),
    Flag("--scheduler", "scheduler", "text", "ADDRESS", "Spread the work over this Dask scheduler's workers."),
)
# fmt: on

OF_SEARCH = *SEARCH, RUN, *FILTERS, *FORMATS, INDEX
OF_INDEX = *SOURCES, *STORING, *BUILDING, INDEX
TAKE_VALUES = frozenset(
    each for flag in OF_SEARCH if flag.kind != "switch" for each in flag.spellings.split()
)


def read_plainly(arguments: list[str], known: Sequence[Flag]) -> dict[str, Any] | None:
    """What click would make of the arguments. None unless each is a word, or a whole flag with a good value."""
    words: list[str] = []
    spelled = {spelling: flag for flag in known for spelling in flag.spellings.split()}
    given: dict[str, list[Any]] = {flag.name: [] for flag in known}
    rest = iter(arguments)
    for argument in rest:
        flag = spelled.get(argument)
        if flag and flag.kind == "switch":
            given[flag.name].append(flag.value)
            continue
        value = next(rest, "") if flag else argument
        if not value or value.startswith("-") or (flag and flag.choices and value not in flag.choices):
            return None
        if flag is None:
            words.append(value)
        elif flag.kind != "count":
            given[flag.name].append(value)
        elif value.isascii() and value.isdigit() and len(value) < 19 and int(value) >= flag.least:
            given[flag.name].append(int(value))
        else:
            return None
    return {"words": tuple(words), **{flag.name: flag.of(given[flag.name]) for flag in known}}
