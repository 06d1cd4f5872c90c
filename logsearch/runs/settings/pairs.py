"""Blocks of one setting a line: `key: value` headers, YAML, and `key = value` lists."""

import re
from typing import NamedTuple

from logsearch.runs.settings.found import ABOUT_SETTINGS, WELL_KNOWN, Found, holds_results, is_number
from logsearch.runs.settings.literals import literal
from logsearch.runs.settings.record import Record
from logsearch.runs.settings.shell import is_of_the_shell

_FEWEST = 4  # keys in a block with no title
_STRAYS = 6  # other records that may interrupt an indented block
TOP = 6  # lines from a launch's start, within which two keys make a header

_PAIR = re.compile(
    r"(?P<indent>\s{0,200}+(?:[-*] )?)(?P<key>[A-Za-z_][\w./-]{0,200}+(?: [\w.()&,/-]{1,30}+){0,10}?)"
    r"[ \t]{0,100}+(?P<sign>:(?=\s|$)|=(?!=))\s*+"
)
_OPENERS = ("{", "[", "(", "'", '"', "dict(")
_ASIDE = re.compile(r" \(.*\)(?!\w)")
_REMARK = re.compile(r" #|\s[\[(]default[:=]")
_ITEM = re.compile(r"(\s{0,200}+)- ")
_SPEAKER = re.compile(
    r"(?i:info|debug|warn|warning|error|fatal|note|hint|tip|usage|wandb|srun|slurmstepd|sbatch|bash|nvrm|else"
    r"|try|traceback|https?|step|epoch|iter|iteration)|\w*(?:Error|Warning|Exception)"
)
_MORE_PAIRS = re.compile(r"[ ,;|][A-Za-z_]\w*(?:: |[:=]\S)")
_CODE = re.compile(r"[\w.]+[(\[]|.* [-+*/%] |.*,$")
_RESULTS_TITLE = re.compile(r"(?i)\b(?:metrics|results?|summary|stats|statistics|failures?)\b.{0,10}$")
_OF_A_FAILURE = {"exitcode", "error_file"}  # torchrun's summary
_WELL_KNOWN = re.compile(rf"(?i)(?:\w+_)?{WELL_KNOWN}")
_PROGRESS = re.compile(r"(?i)(?:epoch|step|iter|iteration|batch) \d")
_SECTION = re.compile(r"\[([A-Za-z_][\w.-]{0,200}+)\]")  # TOML and INI


class Pair(NamedTuple):
    indent: int
    key: str
    sign: str
    text: str  # of the value


def pair(body: str) -> Pair | None:
    found = _PAIR.match(body)
    if not found or (_SPEAKER.fullmatch(found["key"]) and not found["indent"]):
        return None
    if found["sign"] == "=" and is_of_the_shell(found["key"]):
        return None
    return Pair(len(found["indent"]), found["key"], found["sign"], body[found.end() :])


def names_a_dump(pair: Pair) -> bool:
    """Whether the key only says what its value is, as in `args: Namespace(...)`."""
    named = ABOUT_SETTINGS.search(pair.key[-16:]) and (" " in pair.key or "_" not in pair.key)
    return bool(named and re.match(r"\{|[A-Z]\w*\(|\w+=", pair.text[:200]))


def stands_alone(pair: Pair) -> bool:
    """Whether a record is one key and its value, rather than words before a dump or the first pair of many."""
    if " " in pair.key or names_a_dump(pair):
        return False
    return pair.text.startswith(_OPENERS) or not _MORE_PAIRS.search(pair.text, 0, 300)


def uncommented(pair: Pair) -> str:
    """The value of `rate = 0.1  # why` or `rate: 0.1  [default: 0.2]`."""
    value = _REMARK.split(pair.text, 1)[0]
    quoted = value.startswith(("'", '"'))
    whole = value.count(value[0]) == 2 if quoted else " " not in value.strip()
    return value if whole else pair.text


def _ends_like_a_title(body: str) -> bool:
    return len(body) <= 120 and (body.endswith(":") or (len(body) > 3 and not body[-3:].strip("-=*#")))


def is_title(body: str) -> bool:
    """Whether a record announces a list of settings."""
    if not _ends_like_a_title(body) or body.startswith(("+", "    def ", "def ", "class ")):
        return False
    return "* Running training *" in body or bool(ABOUT_SETTINGS.search(body.rstrip(":-=*# ")[-16:]))


def is_results_title(body: str) -> bool:
    return _ends_like_a_title(body) and bool(_RESULTS_TITLE.search(body))


class Block:
    """Consecutive pairs from one writer, which are judged together."""

    def __init__(self, titled: bool, at_top: bool, of_results: bool = False) -> None:
        self._titled, self._at_top, self._of_results = titled, at_top, of_results
        self.leaves: list[Found] = []
        self._parents: list[tuple[int, str, int]] = []  # the indent, dotted key and line of open sections
        self._items: list[object] | None = None  # the YAML list that is being read
        self._indents: set[int] = set()
        self._labels: set[str] = set()  # the keys that were printed with spaces
        self._sign = ""
        self._strays = 0

    def _fits(self, pair: Pair) -> bool:
        if self._strays and self.leaves:
            return pair.indent > 0 and pair.indent in self._indents and " " not in pair.key
        text = uncommented(pair)[:300]
        if self._sign and self._sign != pair.sign:
            return False
        if text.startswith(_OPENERS) and " " not in pair.key:
            return True
        if _MORE_PAIRS.search(text) or "%|" in text or _PROGRESS.match(pair.key):
            return False
        if self._titled:
            return pair.sign == "=" or pair.key.count(" ") < 4
        if " " in pair.key:
            return self._is_a_label(pair)
        if pair.sign == "=" and (" " in text or _CODE.match(text)):
            return False
        return text.count(" ") < 6 or len(self.leaves) >= _FEWEST and not text.endswith(".")

    def _is_a_label(self, pair: Pair) -> bool:
        """`Batch size: 8`, which without a title passes only near the top, and beside a well-known name."""
        short = pair.key.count(" ") < 3 and pair.key.replace(" ", "").isalpha() and " " not in pair.text
        return self._at_top and short and bool(pair.text) and not holds_results([(pair.key, pair.text)])

    def take_section(self, record: Record) -> bool:
        found = _SECTION.fullmatch(record.body) if self._titled else None
        if found:
            self._parents = [(-1, found[1], record.line)]
        return bool(found)

    def key_of(self, record: Record, pair: Pair) -> str | None:
        """The dotted key of a pair that belongs to the block."""
        if not self._fits(pair):
            return None
        self._strays, self._sign, self._items = 0, pair.sign, None
        self._indents.add(pair.indent)
        while self._parents and self._parents[-1][0] >= pair.indent:
            self._parents.pop()
        key = _ASIDE.sub("", pair.key).replace(" ", "_")
        key = f"{self._parents[-1][1]}.{key}" if self._parents else key
        if " " in pair.key:
            self._labels.add(key)
        if not pair.text and len(key) < 1000:
            self._parents.append((pair.indent, key, record.line))
        return key

    def take_item(self, record: Record) -> bool:
        """Adds `- value` to the list under the last key."""
        item = _ITEM.match(record.body)
        if not item or not self._parents or self._strays or _PAIR.match(record.body):
            return False
        if self._items is None:
            _, key, line = self._parents[-1]
            if self.leaves and self.leaves[-1].line > line:
                return False
            self._items = []
            self.leaves.append(Found(line, key, self._items))
        self._items.append(literal(record.body[item.end() :]))
        return True

    def survives(self, record: Record) -> bool:
        """Notes a record that is no part of the block."""
        self._strays += 1
        if not self.leaves:
            return self._strays <= 1 and not any(map(str.isalnum, record.body[:200]))  # a rule
        return self._strays <= _STRAYS and len(self.leaves) >= _FEWEST and max(self._indents) > 0

    def settings(self) -> list[Found]:
        keys = {leaf.key for leaf in self.leaves}
        if self._of_results or any(key.rpartition(".")[2] in _OF_A_FAILURE for key in keys):
            return []
        if self._titled and len(keys) > 1:
            return self.leaves
        numbers = sum(is_number(leaf.value) for leaf in self.leaves)
        results = holds_results((leaf.key, leaf.value) for leaf in self.leaves)
        if results and (len(keys) < 20 or numbers > 0.8 * len(self.leaves)):
            return []
        known = [leaf for leaf in self.leaves if _WELL_KNOWN.fullmatch(leaf.key) and is_number(leaf.value)]
        leaves = [leaf for leaf in self.leaves if known or leaf.key not in self._labels]
        enough = len({leaf.key for leaf in leaves}) >= (2 if self._at_top or known else _FEWEST)
        return [leaf._replace(certain=False) for leaf in (leaves if enough else known)]
