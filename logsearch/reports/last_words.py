"""Orders the files that a rank wrote to by when it wrote its last words there."""

import math
from collections.abc import Mapping

from logsearch.columns import LEVELS
from logsearch.runs.events.tracebacks import part_of
from logsearch.runs.run import RunData
from logsearch.store.catalog import File

_NEAR = 2000  # lines on either side in which a stamp is looked for
_ERROR = LEVELS.index("error")


def _when(data: RunData, file: File, line: int) -> tuple[float, float, bool]:
    """The earliest and the latest time at which a line may have been written, and whether it tells of an error."""
    lines = data.lines(file)
    before = lines.between(max(line - _NEAR, 1), line + 1).last_time()
    after = lines.between(line, line + _NEAR).first_time()
    near = lines.read(line - 5, line)
    return (
        before or -math.inf,
        after or math.inf,
        any(said.says("level") >= _ERROR or part_of(said) for said in near),
    )


def in_order(data: RunData, last_lines: Mapping[File, int]) -> list[File]:
    """The latest last. Where stamps leave the order open, an error comes after ordinary output."""
    if len(last_lines) < 2:
        return list(last_lines)
    times, order = {file: _when(data, file, line) for file, line in last_lines.items()}, list[File]()
    while times:
        surely = max((file.attempt or 0, earliest) for file, (earliest, _, _) in times.items())
        possible = [
            file for file in reversed(times) if (file.attempt or 0, times[file][1]) >= surely
        ] or list(times)
        order.append(max(possible, key=lambda file: (times[file][2], times[file][1])))
        del times[order[-1]]
    return order[::-1]
