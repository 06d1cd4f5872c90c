"""The `Archive` methods that describe the known formats."""

from typing import TYPE_CHECKING

from logsearch.api.base import ArchiveBase

if TYPE_CHECKING:
    import pyarrow as pa


class Formats(ArchiveBase):
    def formats(self) -> "pa.Table":
        """A row per format: those that the index keeps, if there is one, and then the built-in ones.

        `source` is the path of the index's copy, or "built-in".
        """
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
