"""The parameters of a question."""

import math
import re
from contextlib import suppress
from datetime import timedelta, timezone, tzinfo
from typing import NamedTuple, Self

from logsearch.errors import LogsearchError
from logsearch.zones import zone_named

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

    def optional(self, name: str) -> int | None:
        return self.whole(name, 0) if self.text(name) else None

    def pair(self, name: str) -> tuple[int, int] | None:
        """Two whole numbers with a dot between them."""
        if (text := self.text(name)) is None:
            return None
        if not (found := re.fullmatch(r"([0-9]{1,18})\.([0-9]{1,18})", text)):
            raise LogsearchError(f"{name} takes two whole numbers, such as 12.0, not {text!r}")
        return int(found[1]), int(found[2])

    def number(self, name: str, default: float) -> float:
        try:
            if not math.isnan(value := float(self.text(name) or default)):
                return value
        except ValueError:
            pass
        raise LogsearchError(f"{name} takes a number, not {self.text(name)!r}")

    @property
    def zone(self) -> tzinfo:
        """The reader's: `zone` by its name if this machine knows it, else `offset` in minutes east of UTC."""
        with suppress(LogsearchError):
            return zone_named(self.needed("zone"))
        if not abs(offset := self.number("offset", 0)) < 1440:
            raise LogsearchError(f"offset takes less than a day's minutes, not {offset:g}")
        return timezone(timedelta(minutes=offset))

    @property
    def follows_the_clock(self) -> bool:
        """Whether the answer may change while the index does not."""
        return any(_AGO.fullmatch(value) for name, value in self.pairs if name in ("since", "until"))
