"""Hands each record to the format that it belongs to, keeping each writer's unfinished dump apart."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from logsearch.formats.files import FormatFile, built_in
from logsearch.formats.messages import Role, messages
from logsearch.formats.remembering import ZEROED
from logsearch.runs.settings import dumps, leaders, mlperf, pairs, sentences, shell
from logsearch.runs.settings.dumps import Dump
from logsearch.runs.settings.found import Found
from logsearch.runs.settings.literals import literal
from logsearch.runs.settings.record import Record, record_of
from logsearch.runs.statements import Statement

_PATIENCE = 500  # lines for which a writer's dump or block may go without a record
_MOST_IDLE = 20_000  # kinds of message remembered
_LONGEST_IDLE = 2000  # bytes


class SettingsReader:
    """Reads the records of one attempt in one file, in order, and passes each setting to `emit`."""

    def __init__(self, first_line: int, emit: Callable[[Found], None], files: tuple[FormatFile, ...]) -> None:
        self._first_line, self._emit = first_line, emit
        self._sentences, self._commands = messages(built_in(), Role.SETTING), messages(files, Role.COMMAND)
        self._dumps: dict[str, Dump] = {}
        self._blocks: dict[str, pairs.Block] = {}
        self._last_taken = self._emitted = 0
        self._idle: set[bytes] = set()  # the zeroed text of messages that had nothing to give

    def wants(self, line: int) -> bool:
        """Whether a line may continue something, even if by itself it looks like no setting."""
        return bool(self._dumps or self._blocks) and line <= self._last_taken + _PATIENCE

    def ignores(self, templates: Iterable[bytes]) -> bool:
        """Whether statements whose own texts have these templates would change nothing now."""
        return not (self._dumps or self._blocks) and self._idle.issuperset(templates)

    def _busy(self, writer: str) -> bool:
        return writer in self._blocks or writer in self._dumps

    def feed(self, statement: Statement) -> None:
        line, text, emitted = statement.line, statement.own, self._emitted
        zeroed, busy = text.encode().translate(ZEROED), self._busy(statement.speaker)
        if not busy and zeroed in self._idle:
            return
        if ":::MLL" in text:
            self._emit_all(mlperf.read(line, text))
        elif " NCCL " in text:
            self._emit_all(sentences.stated(self._sentences, line, text, text))
        elif (record := record_of(statement)).body and (self._continue_dump(record) or self._read(record)):
            self._last_taken, busy = line, True
        if not busy and emitted == self._emitted and len(text) < _LONGEST_IDLE:
            if len(self._idle) == _MOST_IDLE:
                self._idle.clear()
            self._idle.add(zeroed)

    def flush(self) -> None:
        if self._dumps or self._blocks:
            for writer in list(self._dumps):
                self._dumps.pop(writer).close()
            for writer in list(self._blocks):
                self._end_block(writer)

    def _emit_all(self, found: Iterable[Found]) -> None:
        for item in found:
            self._emitted += 1
            self._emit(item)

    def _continue_dump(self, record: Record) -> bool:
        if not (dump := self._dumps.get(record.writer)):
            return False
        taken = dump.take(record)
        if not dump.open:
            self._dumps.pop(record.writer).close()
        return taken

    def _begin_dump(
        self,
        record: Record,
        key: str,
        text: str,
        parse: Callable[[str], Any],
        done: Callable[[list[Found]], None],
    ) -> None:
        dump = Dump(key, record.line, text, parse, done)
        if not dump.open:
            return dump.close()
        if unfinished := self._dumps.pop(record.writer, None):
            unfinished.close()
        self._dumps[record.writer] = dump

    def _end_block(self, writer: str) -> None:
        if block := self._blocks.pop(writer, None):
            self._emit_all(block.settings())

    def _judge(self, announced: bool, leaves: list[Found]) -> None:
        if dumps.is_settings(leaves, announced):
            certain = announced and len(leaves) > 20
            self._emit_all([leaf._replace(certain=certain) for leaf in leaves])

    def _add_pair(self, block: pairs.Block, record: Record, pair: pairs.Pair) -> bool:
        key = block.key_of(record, pair)
        if key and (pair.text.startswith(("{", "[")) or "(" in pair.text):
            self._begin_dump(record, key, pair.text, literal, block.leaves.extend)
        elif key and pair.text:
            block.leaves.append(Found(record.line, key, literal(pairs.uncommented(pair)[: dumps.LARGEST])))
        return key is not None

    def _read(self, record: Record) -> bool:
        body, writer = record.body, record.writer
        if leader := leaders.split(record):
            self._end_block(writer)
            self._begin_dump(record, *leader, dumps.value_of, self._emit_all)
            return True
        pair, block = pairs.pair(body), self._blocks.get(writer)
        title = pairs.is_title(body) and not (block and pair and " " not in pair.key and not record.logged)
        if block and not title:
            named_dump = pair and (record.logged or not block.leaves) and pairs.names_a_dump(pair)
            if block.take_section(record) or block.take_item(record):
                return True
            if pair and not named_dump and self._add_pair(block, record, pair):
                return True
            if not block.survives(record):
                self._end_block(writer)
        if title or pairs.is_results_title(body):
            self._end_block(writer)
            self._blocks[writer] = pairs.Block(title, False, of_results=not title)
            return title
        if single := shell.variable(record) or next(
            sentences.stated(self._sentences, record.line, body, body), None
        ):
            self._emit_all([single])
            return False
        if not (pair and pairs.stands_alone(pair)) and (found := dumps.opening(body)):
            self._begin_dump(record, "", body[found.at :], found.parse, partial(self._judge, found.announced))
            return True
        if (" -" in body or ".py " in body) and (flags := list(shell.flags(record, self._commands))):
            self._emit_all(flags)
        elif pair and writer not in self._blocks:
            block = pairs.Block(False, record.line < self._first_line + pairs.TOP)
            if self._add_pair(block, record, pair):
                self._blocks[writer] = block
                return True
        return False
