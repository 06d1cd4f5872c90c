"""The parameters of a question."""

import math
import re
from typing import NamedTuple, Self

from logsearch.errors import LogsearchError

_AGO = re.compile(r"\s*[0-9]+[smhdw]\s*")


class Asked(NamedTuple):
    """As a URL's query gives them. An empty value is as none."""

    pairs: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, **values: object) -> Self:
        return cls(
            tuple(
                (name, str(each))
                for name, value in values.items()
                for each in (value if isinstance(value, list) else [value])
                if each is not None
            )
        )

    def texts(self, name: str) -> list[str]:
        return [value for key, value in self.pairs if key == name and value]

    def text(self, name: str) -> str | None:
        return next(iter(self.texts(name)), None)

    def needed(self, name: str) -> str:
        if (value := self.text(name)) is None:
            raise LogsearchError(f"the link gives no {name}")
        return value

    def flag(self, name: str) -> bool:
        return self.text(name) not in (None, "0")

    def whole(self, name: str, default: int, most: int | None = None) -> int:
        text = self.text(name) or str(default)
        if not re.fullmatch("[0-9]{1,18}", text) or (most and int(text) > most):
            within = f" from 0 to {most:,}" if most else ""
            raise LogsearchError(f"{name} takes a whole number{within}, not {text!r}")
        return int(text)

    def number(self, name: str, default: float) -> float:
        try:
            if not math.isnan(value := float(self.text(name) or default)):
                return value
        except ValueError:
            pass
        raise LogsearchError(f"{name} takes a number, not {self.text(name)!r}")

    @property
    def follows_the_clock(self) -> bool:
        """Whether the answer may change while the index does not."""
        return any(_AGO.fullmatch(value) for name, value in self.pairs if name in ("since", "until"))
