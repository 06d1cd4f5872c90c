"""The `Archive` methods that describe the known formats."""

from typing import TYPE_CHECKING, Any

from logsearch.queries.location import IndexLocation

if TYPE_CHECKING:
    import pyarrow as pa

if TYPE_CHECKING:
    from logsearch.formats.checking import Paths


class Formats(IndexLocation):
    def explain(self, text: str | bytes, *, formats: "Paths" = ()) -> list[dict[str, Any]]:
        """What is read from each line of the text, by these format files, the index's and the built-in ones.

        A row has a hit's fields, `speaker`, `message`, `formats`, `metrics`, `roles`, `cause` and `settings`.
        """
        from logsearch.formats.checking import checked
        from logsearch.formats.files import format_files
        from logsearch.reports.explain import explain

        data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
        return list(explain(format_files(self.path, checked(formats)), data))

    def _check_samples(self, paths: "Paths") -> Any:
        import pyarrow as pa

        from logsearch.formats.checking import checked
        from logsearch.formats.files import format_files
        from logsearch.reports.explain import check_samples

        own = checked(paths)
        results = [check_samples(file, format_files(self.path, own)) for file in own]
        return pa.table(
            {
                "name": [file.name for file in own],
                "source": [file.path for file in own],
                "samples": [count for count, _ in results],
                "faults": pa.array([faults for _, faults in results], pa.list_(pa.string())),
            }
        )

    def formats(self, *, check: "Paths" = ()) -> "pa.Table":
        """A row per format: those that the index keeps, if there is one, and then the built-in ones.

        `source` is the path of the index's copy, or "built-in". With `check`, a row for each of those files
        instead, with its count of `samples` and the `faults` that they show.
        """
        if check:
            return self._check_samples(check)
        import pyarrow as pa

        from logsearch.formats.files import contents, format_files

        def printable(name: str) -> str:
            return name.encode(errors="replace").decode()

        files = format_files(self.path)
        return pa.table(
            {
                "name": [printable(file.name) for file in files],
                "source": ["built-in" if file.built_in else printable(file.path) for file in files],
                "about": [contents(file).get("about") for file in files],
            }
        )
