"""How a search's hits are laid out: with context, cut to their matches, or in order of time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice
from typing import NamedTuple, TypeVar

from logsearch.errors import LogsearchError
from logsearch.finding.choices import ORDERS
from logsearch.finding.request import Request
from logsearch.runs.reader import IndexReader
from logsearch.search.text import Found

Item = TypeVar("Item")


class Layout(NamedTuple):
    before: int = 0
    after: int = 0
    sort: str | None = None
    reverse: bool = False
    only_matching: bool = False

    @property
    def by_time(self) -> bool:
        return bool(self.sort or self.reverse)

    def checked(self, inverted: bool) -> "Layout":
        if min(self.before, self.after) < 0:
            raise LogsearchError(f"the context cannot be negative: {min(self.before, self.after)}")
        if self.sort not in (None, *ORDERS):
            raise LogsearchError(f"--sort takes {' or '.join(ORDERS)}, not {self.sort!r}")
        if (self.by_time or self.only_matching) and (self.before or self.after):
            raise LogsearchError(
                "-o, --sort and --reverse take no context; `logsearch view` shows that of a hit"
            )
        if self.only_matching and inverted:
            raise LogsearchError("with -v there is no matching part for -o to print")
        return self


def blocks_of(reader: IndexReader, request: Request, layout: Layout) -> Iterator[Found]:
    """In run, file and line order."""
    blocks = request.blocks(reader)
    if layout.before or layout.after:
        from logsearch.search.reading import with_context

        blocks = with_context(reader, blocks, layout.before, layout.after)
    return (
        filter(None, (found.cut(request.query.parts) for found in blocks)) if layout.only_matching else blocks
    )


def laid_out(
    reader: IndexReader,
    request: Request,
    layout: Layout,
    items_of: Callable[[Found], Iterable[Item]],
) -> Iterator[Item]:
    """`items_of` gives an item for each row of a block, and is called while the block's fields are at hand."""
    if not layout.by_time:
        return chain.from_iterable(map(items_of, blocks_of(reader, request, layout)))
    from logsearch.finding.timeline import in_time_order

    def of_parts(found: Found) -> list[list[Item]]:
        parts = found.cut(request.query.parts)
        pairs = groupby(zip(parts.slots, items_of(parts), strict=True), lambda pair: pair[0])
        of_slot = {slot: [item for _, item in own] for slot, own in pairs}
        return [of_slot.get(slot, []) for slot in found.slots]

    search = reader, request.query, request.selected(reader), request.filters, layout.reverse
    if layout.only_matching:
        return chain.from_iterable(islice(in_time_order(*search, of_parts), request.limit))
    return islice(in_time_order(*search, lambda found: list(items_of(found))), request.limit)
