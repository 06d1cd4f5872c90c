"""Hands each statement to the format that it belongs to, keeping each writer's unfinished dump apart."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from logsearch.runs.settings import dumps, pairs
from logsearch.runs.settings.dumps import Dump, Text
from logsearch.runs.settings.found import Found, guessed
from logsearch.runs.settings.literals import literal
from logsearch.runs.settings.meanings import Meaning, Meanings, heard
from logsearch.runs.statement_columns import speaker_of
from logsearch.tables.arrow_columns import Column

FAR, NEAR, BEGINS = range(3)
"""When a statement is read: if anything is open and still fresh, if its own writer has something open, or always."""

_PATIENCE = 500  # lines for which a writer's dump or block may go without a record


class SettingsReader:
    """Reads the statements of one attempt in one file, in order, and passes the settings to `emit`."""

    def __init__(self, first_line: int, emit: Callable[[list[Found]], None], meanings: Meanings) -> None:
        self.top = first_line + pairs.TOP
        self.meanings, self._emit = meanings, emit
        self._dumps: dict[bytes, Dump] = {}
        self._blocks: dict[bytes, pairs.Block] = {}
        self._last_taken = 0

    @property
    def busy(self) -> bool:
        return bool(self._dumps or self._blocks)

    def wants(self, line: int) -> bool:
        """Whether a line may continue something, even if by itself it looks like no setting."""
        return self.busy and line <= self._last_taken + _PATIENCE

    def feed(
        self, lines: Iterable[int], marks: Iterable[int], texts: Sequence[bytes], places: Column
    ) -> None:
        """`places` are as `places_in` gives them."""
        open_dumps, blocks, meanings = self._dumps, self._blocks, self.meanings.of
        for line, mark, text, inner, _, body, end, outer, nested in zip(
            lines, marks, texts, *places.tolist(), strict=True
        ):
            if mark != BEGINS and not (blocks or open_dumps):
                continue
            if mark == FAR and line > self._last_taken + _PATIENCE:
                self.flush()
                continue
            writer = speaker_of(text, outer, nested) if outer or nested else b""
            if mark == NEAR and writer not in blocks and writer not in open_dumps:
                continue
            meaning, logged = meanings[heard(text, inner, body, end)], body > inner
            if meaning.apart:
                self._emit_at(line, meaning.stated)
            elif meaning.body and (
                (writer in open_dumps and self._continue_dump(line, writer, logged, meaning))
                or self._read(line, writer, logged, meaning)
            ):
                self._last_taken = line

    def flush(self) -> None:
        for writer in list(self._dumps):
            self._dumps.pop(writer).close()
        for writer in list(self._blocks):
            self._end_block(writer)

    def _emit_at(self, line: int, found: list[Found]) -> None:
        self._emit([(line, key, value, certain) for _, key, value, certain in found])

    def _continue_dump(self, line: int, writer: bytes, logged: bool, meaning: Meaning) -> bool:
        dump = self._dumps[writer]
        taken = dump.take(line, meaning.row, logged)
        if not dump.open:
            self._dumps.pop(writer).close()
        return taken

    def _begin_dump(self, line: int, writer: bytes, text: Text, done: Callable[[list[Found]], None]) -> None:
        dump = Dump(line, text, self.meanings.leaves, done)
        if not dump.open:
            return dump.close()
        if unfinished := self._dumps.pop(writer, None):
            unfinished.close()
        self._dumps[writer] = dump

    def _end_block(self, writer: bytes) -> None:
        if block := self._blocks.pop(writer, None):
            self._emit(block.settings())

    def _judge(self, announced: bool, leaves: list[Found]) -> None:
        if dumps.is_settings(leaves, announced):
            self._emit(leaves if announced and len(leaves) > 20 else guessed(leaves))

    def _add_pair(self, block: pairs.Block, line: int, writer: bytes, pair: pairs.Pair) -> bool:
        key = block.key_of(line, pair)
        if key and pair.bracketed:
            self._begin_dump(line, writer, (key, pair.text, literal), block.leaves.extend)
        elif key and pair.text:
            block.leaves.append((line, key, pair.value, True))
        return key is not None

    def _read(self, line: int, writer: bytes, logged: bool, meaning: Meaning) -> bool:
        if meaning.leader:
            self._end_block(writer)
            self._begin_dump(line, writer, (*meaning.leader, dumps.value_of), self._emit)
            return True
        pair, block = meaning.pair, self._blocks.get(writer)
        title = meaning.title and not (block and pair and not pair.spaced and not logged)
        if block and not title:
            if pair:
                named_dump = (logged or not block.leaves) and pair.names_a_dump
                if not named_dump and self._add_pair(block, line, writer, pair):
                    return True
            elif block.take_section(line, meaning.body) or block.take_item(meaning.body):
                return True
            if not block.survives(meaning.body):
                self._end_block(writer)
        if title or meaning.results_title:
            self._end_block(writer)
            self._blocks[writer] = pairs.Block(title, False, of_results=not title)
            return title
        if meaning.stated:
            self._emit_at(line, meaning.stated)
        elif found := meaning.opening:
            text = "", meaning.body[found.at :], found.parse
            self._begin_dump(line, writer, text, partial(self._judge, found.announced))
            return True
        elif meaning.flags:
            self._emit_at(line, meaning.flags)
        elif pair and writer not in self._blocks:
            block = pairs.Block(False, line < self.top)
            if self._add_pair(block, line, writer, pair):
                self._blocks[writer] = block
                return True
        return False
