"""Rules of the source's layout that import-linter cannot state."""

import re
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "logsearch"


def test_all_sql_on_the_catalog_is_in_the_store():
    sql = re.compile(
        r"\bsqlite3\b|\.(?:db|edit\(\))\.execute|(?:FROM|INTO|UPDATE) (?:files|pieces|segments|sources)\b"
    )
    outside = [path for path in SOURCE.rglob("*.py") if SOURCE / "store" not in path.parents]
    assert [path.name for path in outside if sql.search(path.read_text("utf-8"))] == []
