"""Makes the one HTML page from `assets/`, with a content security policy that allows its own script and no other."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from logsearch.web.extra import package_folder

ASSETS = Path(__file__).resolve().parent / "assets"
_STYLES = ("base", "parts", "views")
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "(.+?)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)
# Plotly adds the style sheet of its maps, which the policy forbids, unless an element has this id.
_MAP_STYLE = re.compile(rb'document\.getElementById\("([0-9a-f]{64})"\)')


class Page(NamedTuple):
    html: str
    policy: str


@cache
def chart_library() -> bytes:
    return (package_folder("plotly") / "package_data" / "plotly.min.js").read_bytes()


def _script() -> str:
    """The JavaScript modules as one script, since a report cannot load others. Each keeps its own scope."""
    joined: dict[Path, str] = {}

    def add(path: Path) -> str:
        """Adds a module after those that it imports. Returns the expression for its exports."""
        name = f'modules["{path.relative_to(ASSETS).as_posix()}"]'
        if path not in joined:
            text = path.read_text("utf-8")
            exports = ", ".join(found[2] for found in _EXPORT.finditer(text))
            text = _IMPORT.sub(lambda it: f"const {it[1]} = {add((path.parent / it[2]).resolve())};", text)
            body = _EXPORT.sub(r"\1", text)
            joined[path] = f"{name} = (() => {{\n{body}return {{ {exports} }};\n}})();\n"
        return name

    add(ASSETS / "main.js")
    return "const modules = {};\n" + "".join(joined.values())


def _digest(content: bytes) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(content).digest()).decode()


def page(embedded: str = "") -> Page:
    """`embedded` is the markup that holds a report's data. Without it, the page asks its server."""
    script, library = _script(), chart_library()
    style = "".join((ASSETS / f"{name}.css").read_text("utf-8") for name in _STYLES)
    policy = "; ".join(
        [
            "default-src 'none'",
            f"script-src '{_digest(script.encode())}' '{_digest(library)}'",
            f"style-src '{_digest(style.encode())}' '{_digest(b'')}'",  # Plotly fills an empty one by script
            "img-src data:",
            *([] if embedded else ["connect-src 'self'"]),
            "base-uri 'none'",
            "form-action 'none'",
        ]
    )
    html = (ASSETS / "page.html").read_text("utf-8")
    return Page(
        html.format(
            policy=policy,
            style=style,
            script=script,
            library=_digest(library),
            placeholders="".join(f'<meta id="{id.decode()}">' for id in _MAP_STYLE.findall(library)),
            embedded=embedded,
        ),
        policy,
    )
