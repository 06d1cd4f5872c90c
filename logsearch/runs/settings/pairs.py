"""Blocks of one setting a line: `key: value` headers, YAML, and `key = value` lists."""

import re
from functools import cached_property
from typing import Any

from logsearch.runs.settings.dumps import LARGEST
from logsearch.runs.settings.found import ABOUT_SETTINGS, WELL_KNOWN, Found, guessed, holds_results, is_number
from logsearch.runs.settings.literals import literal
from logsearch.runs.settings.shell import is_of_the_shell

_FEWEST = 4  # keys in a block with no title
_STRAYS = 6  # other records that may interrupt an indented block
TOP = 6  # lines from a launch's start, within which two keys make a header

_PAIR = re.compile(
    r"(?P<indent>\s{0,200}+(?:[-*] )?)(?P<key>[A-Za-z_][\w./-]{0,200}+(?: [\w.()&,/-]{1,30}+){0,10}?)"
    r"[ \t]{0,100}+(?P<sign>:(?=\s|$)|=(?!=))\s*+"
)
_OPENERS = ("{", "[", "(", "'", '"', "dict(")
_DUMP = re.compile(r"\{|[A-Z]\w*\(|\w+=")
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


def _uncommented(text: str) -> str:
    """The value of `rate = 0.1  # why` or `rate: 0.1  [default: 0.2]`."""
    if not (remark := _REMARK.search(text)):
        return text
    value = text[: remark.start()]
    whole = value.count(value[0]) == 2 if value.startswith(("'", '"')) else " " not in value.strip()
    return value if whole else text


class Pair:
    """A key, and the `text` of its value."""

    def __init__(self, indent: int, key: str, sign: str, text: str) -> None:
        self.indent, self.key, self.sign, self.text = indent, key, sign, text
        self.spaced = " " in key
        self.bracketed = text.startswith(("{", "[")) or "(" in text
        self.start = start = _uncommented(text)[:300]
        self.literal = start.startswith(_OPENERS) and not self.spaced
        self.crowded = bool(_MORE_PAIRS.search(start) or "%|" in start or _PROGRESS.match(key))
        self.plain = not self.spaced and not (sign == "=" and (" " in start or _CODE.match(start)))

    @cached_property
    def name(self) -> str:
        return _ASIDE.sub("", self.key).replace(" ", "_") if self.spaced else self.key

    @cached_property
    def value(self) -> Any:
        return literal(_uncommented(self.text)[:LARGEST])

    @cached_property
    def names_a_dump(self) -> bool:
        """Whether the key only says what its value is, as in `args: Namespace(...)`."""
        named = (self.spaced or "_" not in self.key) and _DUMP.match(self.text, 0, 200)
        return bool(named and ABOUT_SETTINGS.search(self.key[-16:]))

    @property
    def stands_alone(self) -> bool:
        """Whether a record is one key and its value, rather than words before a dump or the first pair of many."""
        if self.spaced or self.names_a_dump:
            return False
        return self.text.startswith(_OPENERS) or not _MORE_PAIRS.search(self.text, 0, 300)

    @property
    def is_a_label(self) -> bool:
        """`Batch size: 8`, which without a title passes only near the top, and beside a well-known name."""
        short = self.key.count(" ") < 3 and self.key.replace(" ", "").isalpha() and " " not in self.text
        return short and bool(self.text) and not holds_results([(0, self.key, self.text, False)])

    @property
    def begins_a_block(self) -> bool:
        """With no title, and below the top."""
        return Block(False, False).fits(self)


def pair(body: str) -> Pair | None:
    found = _PAIR.match(body) if ":" in body or "=" in body else None
    if not found or (_SPEAKER.fullmatch(found["key"]) and not found["indent"]):
        return None
    if found["sign"] == "=" and is_of_the_shell(found["key"]):
        return None
    return Pair(len(found["indent"]), found["key"], found["sign"], body[found.end() :])


def titles(body: str) -> tuple[bool, bool]:
    """Whether a record announces a list of settings, and whether one of results."""
    if len(body) > 120 or not (body.endswith(":") or (len(body) > 3 and not body[-3:].strip("-=*#"))):
        return False, False
    about = "* Running training *" in body or bool(ABOUT_SETTINGS.search(body.rstrip(":-=*# ")[-16:]))
    in_code = body.startswith(("+", "    def ", "def ", "class "))
    return about and not in_code, bool(_RESULTS_TITLE.search(body))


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

    def fits(self, pair: Pair) -> bool:
        if self._strays and self.leaves:
            return pair.indent > 0 and pair.indent in self._indents and not pair.spaced
        if self._sign and self._sign != pair.sign:
            return False
        if pair.literal or pair.crowded:
            return pair.literal
        if self._titled:
            return pair.sign == "=" or pair.key.count(" ") < 4
        if not pair.plain:
            return pair.spaced and self._at_top and pair.is_a_label
        return pair.start.count(" ") < 6 or len(self.leaves) >= _FEWEST and not pair.start.endswith(".")

    def take_section(self, line: int, body: str) -> bool:
        found = _SECTION.fullmatch(body) if self._titled else None
        if found:
            self._parents = [(-1, found[1], line)]
        return bool(found)

    def key_of(self, line: int, pair: Pair) -> str | None:
        """The dotted key of a pair that belongs to the block."""
        if not self.fits(pair):
            return None
        self._strays, self._sign, self._items = 0, pair.sign, None
        self._indents.add(pair.indent)
        while self._parents and self._parents[-1][0] >= pair.indent:
            self._parents.pop()
        key = f"{self._parents[-1][1]}.{pair.name}" if self._parents else pair.name
        if pair.spaced:
            self._labels.add(key)
        if not pair.text and len(key) < 1000:
            self._parents.append((pair.indent, key, line))
        return key

    def take_item(self, body: str) -> bool:
        """Adds `- value` to the list under the last key."""
        item = _ITEM.match(body)
        if not item or not self._parents or self._strays or _PAIR.match(body):
            return False
        if self._items is None:
            _, key, line = self._parents[-1]
            if self.leaves and self.leaves[-1][0] > line:
                return False
            self._items = []
            self.leaves.append((line, key, self._items, True))
        self._items.append(literal(body[item.end() :]))
        return True

    def survives(self, body: str) -> bool:
        """Notes a record that is no part of the block."""
        self._strays += 1
        if not self.leaves:
            return self._strays <= 1 and not any(map(str.isalnum, body[:200]))  # a rule
        return self._strays <= _STRAYS and len(self.leaves) >= _FEWEST and max(self._indents) > 0

    def settings(self) -> list[Found]:
        keys = {key for _, key, _, _ in self.leaves}
        if self._of_results or any(key.rpartition(".")[2] in _OF_A_FAILURE for key in keys):
            return []
        if self._titled and len(keys) > 1:
            return self.leaves
        numbers = [leaf for leaf in self.leaves if is_number(leaf[2])]
        if (len(keys) < 20 or len(numbers) > 0.8 * len(self.leaves)) and holds_results(self.leaves):
            return []
        known = [leaf for leaf in numbers if _WELL_KNOWN.fullmatch(leaf[1])]
        unsure = set() if known else self._labels
        enough = len(keys - unsure) >= (2 if self._at_top or known else _FEWEST)
        return guessed([leaf for leaf in self.leaves if leaf[1] not in unsure] if enough else known)
