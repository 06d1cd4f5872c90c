"""Builds the kept index of format 2, from the logs of format 1's and one more.

It only runs with the package of commit 33ac96b, the last that wrote format 2, first on PYTHONPATH:
`python -P -m tests.indexer.format2.build`.
"""

import shutil
import tempfile
from pathlib import Path

from logsearch.indexer.build import builder
from logsearch.store import catalog
from tests.indexer.format1 import build as first

INDEX = Path(__file__).parent / "index"
ESCAPED = {"escaped.log": b'{"log":"Traceback\\nKeyError: \\u003cmodule\\t10.9.8.7\\n5550123 \\r125ms"}\n'}

if __name__ == "__main__":
    if getattr(catalog, "FORMAT", None) != 2:
        raise SystemExit("this only runs with the package of commit 33ac96b")
    builder.SIZES, first.INDEX = builder.Sizes(block=256, stretch=512), INDEX
    shutil.rmtree(INDEX, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in ESCAPED.items():
            Path(folder, name).write_bytes(text)
        first.build(Path(folder).resolve())
