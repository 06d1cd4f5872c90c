"""Option types that the suite and the GPU check share."""

import re
from pathlib import Path

import click

FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


def size_in_bytes(context: click.Context, option: click.Parameter, text: str) -> int:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([MG])B?", text.upper())) or not float(match[1]):
        raise click.BadParameter("expected a size such as 100MB or 1GB")
    return round(float(match[1]) * {"M": 1e6, "G": 1e9}[match[2]])
