"""The examples of docs/formats.md, as {record: what it gives}."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/formats.md").read_text("utf-8")
FORMATS = {
    record: [part.split() for part in result.split(";") if part]
    for record, result in re.findall(r"^(.*)\n=>(.*)$", PAGE, re.MULTILINE)
}
