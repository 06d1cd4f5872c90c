"""The `Archive` methods that summarise and compare runs."""

from logsearch.api.frames import Table, as_frame
from logsearch.queries.location import IndexLocation


class Comparing(IndexLocation):
    def diff(
        self,
        a: str,
        b: str,
        *,
        config: bool = False,
        metrics: bool = False,
        messages: bool = False,
        reveal: bool = False,
        cudf: bool = False,
    ) -> Table:
        """A table that compares two runs, in the parts asked for or in all three.

        `part` and `key` say what a row is about: a setting that differs, a metric's last value, or the count
        of a message pattern that only one run has. `a` and `a_type` are as `value` and `type` in `config`,
        with `a_type` null where the run lacks the key; `a_file` and `a_line` say where. Likewise for `b`.
        A metric also has `a_median` and `b_median`, and `by` says whether its `median` or its `last` value tells more.
        """
        from logsearch.reports.diff import PARTS, diff, one_run

        parts = [part for part, chosen in zip(PARTS, (config, metrics, messages), strict=True) if chosen]
        with self.reader() as reader:
            runs = one_run(reader, a), one_run(reader, b)
            return as_frame(diff(reader, *runs, parts or list(PARTS), reveal), cudf)
