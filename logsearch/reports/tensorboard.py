"""Writes metrics as TensorBoard's event files, a folder for each run, with TensorBoard's own writer."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from logsearch.errors import LogsearchError
from logsearch.reports.plot.curves import lines_of, series_in
from logsearch.runs.metrics.table import PointTable
from logsearch.store.privacy import create_like
from logsearch.tables.rows import Columns, Row

COLUMNS: Columns = {"run": str, "points": int, "bytes": int, "file": str}
FILE = "events.out.tfevents.0.logsearch"
_LONGEST_NAME = 200  # bytes of a folder's


def _library() -> tuple[Any, Any]:
    try:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter
    except ImportError as error:
        raise LogsearchError(
            f'--tensorboard needs TensorBoard ({error}); in a checkout, run `pip install ".[tensorboard]"`'
        ) from None
    return Event, RecordWriter


def _folder_for(run: str, taken: set[str]) -> str:
    """A run's name is any text, and must not lead out of the export."""
    parts = (
        part.replace("\0", "_").encode()[:_LONGEST_NAME].decode(errors="ignore") for part in run.split("/")
    )
    name = "/".join(part if part.strip(".") else "_" for part in parts)
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _events(run: str, table: PointTable, event_type: Any) -> Iterator[Any]:
    """The curves that `plot` would draw. Neighbouring points of one step and time share an event."""
    tags: list[str] = []
    columns = []
    for name, series in series_in(run, table):
        for label, x, y, rows in lines_of(series):
            columns.append((rows, np.full(len(rows), len(tags)), x.astype(np.int64), y))
            tags.append(name + label.removeprefix(series.run))
    rows, which, steps, values = map(np.concatenate, zip(*columns, strict=True))
    times = np.maximum(table.column("time", rows), 0) / 1e6
    # By each tag's own order, which for a median is not that of its rows.
    order = np.argsort(np.concatenate([np.maximum.accumulate(own[0]) for own in columns]), kind="stable")
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    event = event_type(file_version="brain.Event:2", step=0, wall_time=times[order[0]])
    for tag, step, value, time in zip(
        *(each[order].tolist() for each in (which, steps, values, times)), strict=True
    ):
        if event.file_version or (step, time) != (event.step, event.wall_time):
            yield event
            event = event_type(step=step, wall_time=time)
        event.summary.value.add(tag=tags[tag], simple_value=value)
    yield event


def export(index: str, tables: Iterable[tuple[str, PointTable]], folder: str) -> Iterator[Row]:
    """Each table comes with the name of its run. A file that is there is replaced only by a complete one."""
    (event_type, writer_type), taken = _library(), set[str]()
    for run, table in tables:
        points = 0
        os.makedirs(own := os.path.join(folder, _folder_for(run, taken)), exist_ok=True)
        path, draft = os.path.join(own, FILE), os.path.join(own, f".draft.{os.getpid()}")
        try:
            with create_like(index, draft) as file:
                writer = writer_type(file)
                for event in _events(run, table, event_type):
                    writer.write(event.SerializeToString())
                    points += len(event.summary.value)
            os.replace(draft, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)
        yield {"run": run, "points": points, "bytes": os.path.getsize(path), "file": path}
