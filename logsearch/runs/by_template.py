"""Asks a rule about one statement of each template, and gives its answer to all the others."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from logsearch.formats.remembering import ZEROED, remember, template_of
from logsearch.runs.statements import Spoken, Statement

Value = TypeVar("Value")

_UNKNOWN: Any = object()
_VARIES: Any = object()
_SILENT = 1 << 40  # the number of no template


class ByTemplate(Generic[Value]):
    """`rule` goes by a statement's own text. `varies` says if the digits of its template can change the answer."""

    def __init__(
        self, rule: Callable[[Statement], Value], varies: Callable[[Statement], object] = lambda _: False
    ) -> None:
        self._rule, self._varies, self._known = rule, varies, dict[bytes, Value]()

    def _learn(self, template: bytes, said: Statement) -> Value:
        return remember(self._known, template, _VARIES if self._varies(said) else self._rule(said))

    def __call__(self, said: Statement) -> Value:
        if (value := self._known.get(template := template_of(said.own), _UNKNOWN)) is _UNKNOWN:
            value = self._learn(template, said)
        return self._rule(said) if value is _VARIES else value

    def _of_templates(self, spoken: Spoken, rows: list[int]) -> list[Value]:
        templates = [text.translate(ZEROED) for text in spoken.own_texts(np.array(rows))]
        values = {template: self._known.get(template, _UNKNOWN) for template in templates}
        if new := {each: row for each, row in zip(templates, rows, strict=True) if values[each] is _UNKNOWN}:
            values.update(
                zip(new, map(self._learn, new, spoken.statements(np.array([*new.values()]))), strict=True)
            )
        return list(map(values.__getitem__, templates))

    def column(self, spoken: Spoken) -> Callable[[range], list[Value | None]]:
        """Gives the answers for some of these statements, with None for the silent ones."""
        numbers: list[int] = np.where(spoken.silent, _SILENT, spoken.template.astype(np.int64)).tolist()
        known: dict[int, Value | None] = {_SILENT: None}
        varying: set[int] = set()

        def values_at(rows: range) -> list[Value | None]:
            own = numbers[rows.start : rows.stop]
            if new := {
                key: row for key, row in dict(zip(own, rows, strict=True)).items() if key not in known
            }:
                known.update(zip(new, self._of_templates(spoken, list(new.values())), strict=True))
                varying.update(key for key in new if known[key] is _VARIES)
            values = list(map(known.__getitem__, own))
            if varying and len(odd := np.flatnonzero(list(map(varying.__contains__, own)))):
                for at, said in zip(odd.tolist(), spoken.statements(odd + rows.start), strict=True):
                    values[at] = self._rule(said)
            return values

        return values_at
