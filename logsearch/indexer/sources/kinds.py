"""Tells from a file's name and its first bytes what kind of file it is. Where that is in doubt, it is a job's log."""

import re

from logsearch.indexer.sources.job_names import job_of
from logsearch.indexer.sources.naming import USUAL_SUFFIXES, unrotated
from logsearch.lazy_regex import lazy_regex
from logsearch.store.catalog import ACCOUNTING, DUMP, JOB, NODE, OTHER
from logsearch.vocabulary import EPOCH, EVALUATION, LOSS, STEP

_OTHER_NAME = lazy_regex(
    r"(?i)\.(?:(?:ba|z|k|t?c)?sh|sbatch|slurm|pbs|lsf|bsub|qsub|py[ix]?|ipynb|md|rst|tex|html?|ya?ml|toml|ini|cfg|conf"
    r"|gin|env|lock|patch|diff|jinja2?|cuh?|cc?|cpp|hp{0,2}|rs|go|js|ts|css|svg|def|mk|cmake)$"
    r"|^(?:readme|notes?|todo|licen[sc]e|changelog|makefile|dockerfile|hostfile|requirements[\w-]*|vocab|merges)"
    r"(?:\.txt)?$|^\.(?:git|docker)\w+$"
)
_NODE_NAME = lazy_regex(
    r"[-_.](?:syslog|dmesg|kern\.log|mcelog)(?:$|[-_.])|^\.messages$"
)  # for `.name`, in lower case
_BARE_NODE_NAME = lazy_regex(
    r"(?i)(?:(?:syslog|dmesg|kern|mcelog|messages)(?:\.log|\.txt)?|.*\.(?:dmesg|mcelog))"
)
# A job script's suffix. Beside a job's id, it names that job's output instead.
_SCRIPT_OR_OUTPUT = lazy_regex(r"(?i)\.(?:slurm|pbs|lsf)$")
_SCHEDULERS_OUTPUT = lazy_regex(r"slurm-[\d_]+\.out")
_ACCOUNTING_LINE = lazy_regex(rb'-+ | *["{}]|[\d_]+[|,;\t.]|.*(?:\S   +\S|[|,;\t][\d_]+(?:[|,;\t.]|$))')

SACCT_HEADER = lazy_regex(
    rb"(?i)(?:[^\r\n]{0,200}[\r\n]+){0,3}?"  # such as the command, or a title
    rb"(?P<header>(?:\xef\xbb\xbf)?(?=[^\r\n]*\bJobID(?:Raw)?\b)"
    rb"(?:[\w\" ]+(?P<separator>[|,;\t])[\w\" |,;\t+]+|[\w +]+(?=[\r\n]+ *-+ +-[- ]*[\r\n])))(?=[\r\n]|\Z)"
)
"""Matches from the start of a file to the end of the line that names the columns."""

_SACCT_COLUMN = lazy_regex(rb"(?i)\b(?:State|ExitCode|NodeList|Alloc(?:TRES|CPUS)|Elapsed(?:Raw)?)\b")
_DUMP = lazy_regex(rb'\s*\{.*?"(?:collective_seq_id|pg_status|pg_config)" ?:', re.S)
_SYSLOG_START = lazy_regex(
    rb"\s*(?:-- (?:Logs|Journal|Boot) |<\d+>|\[ *\d+\.\d{6}\] |\[\w{3} \w{3} [ \d]\d \d\d:|"
    rb'(?:\w{3} [ \d]\d |\d{4}-\d\d-\d\dT)\d\d:|\{.*"(?:MESSAGE|_BOOT_ID|__CURSOR)"|"[A-Z_]+" ?:)'
)
_PROGRAM = lazy_regex(
    rb"(?m)^(?:<\d+>)?(?:\w{3} [ \d]\d |\d{4}-\d\d-\d\dT)\d\d:\S+ [\w.-]+ ([\w.@/()-]+)(?:\[\d+\])?: "
    rb'|^<\d+>1 \S+ \S+ (\S+) |"SYSLOG_IDENTIFIER" ?: ?"([^"]+)"'
)
_DAEMON = lazy_regex(
    rb"(?i)kernel|systemd.*|sshd.*|\(?(?:ana)?crond?\)?|chronyd|ntpd|r?syslogd?|dbus.*|audit.*|sudo|su|munged|slurm\w*|"
    rb"nvidia-.*|nv-.*|dcgm.*|kubelet|containerd|dockerd|NetworkManager|dhclient|mcelog|rasdaemon|opensm|snapd|multipathd"
)
_KERNEL_LINE = lazy_regex(
    rb"(?m)^(?:<\d+>)?(?:\[ *\d+\.\d{6}\]|\[\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}\]|\d{4}-[-\d]{5}T[\d:]{8},\d{6}\S+) "
    rb"(?:Linux version |NVRM: |nvidia[-\w]*[: ]|mlx\d_\w+ |IPv6: |perf: |audit: |ACPI|pci(?:eport)? |EDAC |mce: |"
    rb"EXT4-fs |XFS |Lustre\w*: |LNet\w*: |systemd\[|Out of memory: |Memory cgroup |\w+ invoked oom-killer)"
)
_OF_A_LOG = (
    rf"{LOSS}|{STEP}|{EPOCH}|{EVALUATION}|time|date|level|severity|msg|message(?!s)|log(?![ip])|event|error|"
    r"acc|reward|\blr\b|metric|ppl|rank"
)
_LOG_KEY = lazy_regex(rf'(?i)"(?:[\w/.@ -]*[_/.@ -])?(?:{_OF_A_LOG})[\w/.@ -]*" ?:'.encode())
_LOG_COLUMN = lazy_regex(rf"(?i){_OF_A_LOG}".encode())
_SETTINGS_NAME = lazy_regex(r"(?i)config|tokeniz|vocab|token.*map|param|args|metadata|index\.json|package")


def _is_node_log(head: bytes) -> bool:
    """A job that logs through syslog has lines of its own program, and a node's log has the kernel's."""
    programs = [b"".join(names) for names in _PROGRAM.findall(head)]
    if b"kernel" in programs or _KERNEL_LINE.search(head):
        return True
    return bool(programs) and 5 * sum(map(bool, map(_DAEMON.fullmatch, programs))) >= 4 * len(programs)


def _is_data(name: str, head: bytes) -> bool:
    """Whether it is JSON or a table in which nothing is named as in a log."""
    if name.endswith((".json", ".jsonl", ".ndjson")):
        return bool(_SETTINGS_NAME.search(name) and name.endswith(".json")) or (
            head.lstrip().startswith((b"{", b"[")) and not _LOG_KEY.search(head)
        )
    return name.endswith((".csv", ".tsv")) and not _LOG_COLUMN.search(b" ".join(head.splitlines()[:3]))


def _mostly(pattern: re.Pattern[bytes], text: bytes) -> bool:
    """Whether at least half of the lines that are not blank start with the pattern."""
    lines = [line for line in text.splitlines() if line.strip()]
    return 2 * sum(bool(pattern.match(line)) for line in lines) >= len(lines)


def _has(text: bytes, word: bytes) -> bool:
    """A search for one byte is twenty times as fast as one for a word, so the word's first is sought first."""
    return word[0] in text and word in text


def _is_accounting(head: bytes) -> bool:
    """A job's script may print `sacct` too, but then more follows than its rows."""
    found = _has(head[:1000].lower(), b"jobid") and SACCT_HEADER.match(head)
    if not found or not _SACCT_COLUMN.search(found["header"]):
        return False
    return _mostly(_ACCOUNTING_LINE, head[found.end() :])


def kind_of(path: str, head: bytes) -> str:
    name = unrotated(path)[0].rpartition("/")[2]
    if not name.endswith(USUAL_SUFFIXES) and _OTHER_NAME.search(name):
        if head.startswith(b"#!") or not (_SCRIPT_OR_OUTPUT.search(name) and job_of(name)):
            return OTHER
    if _SCHEDULERS_OUTPUT.fullmatch(name):
        return JOB
    if _is_accounting(head):
        return ACCOUNTING
    if _NODE_NAME.search(f".{name.lower()}") and (
        _BARE_NODE_NAME.fullmatch(name) or _mostly(_SYSLOG_START, head)
    ):
        return NODE
    if (
        (_SYSLOG_START.match(head) or _has(head, b'"_BOOT_ID"'))
        and _is_node_log(head)
        and _mostly(_SYSLOG_START, head)
    ):
        return NODE
    if _DUMP.match(head):
        return DUMP
    if name.endswith(USUAL_SUFFIXES):
        return JOB
    return OTHER if ("." not in name and head.startswith(b"#!/")) or _is_data(name.lower(), head) else JOB
