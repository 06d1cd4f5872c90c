"""The suite's command line."""

import importlib
import os
import shutil
import tempfile
import time
from pathlib import Path

import click
from xxhash import xxh32_hexdigest

from bench import chart, machine, report
from bench.data import Data
from bench.options import FOLDER, size_in_bytes
from bench.results import BenchError, Results, Section
from bench.scale import text_files
from bench.sections import SECTIONS
from bench.suite import Suite
from bench.timing import CHECKOUT


def _data_name(logs: Path | None) -> str:
    """Changes when the source's files do, so that stale copies are never reused."""
    if logs is None:
        return "generated"
    if not (files := text_files(logs)):
        raise click.BadParameter(f"{logs} holds no plain-text logs", param_hint="--logs")
    return "scaled-" + xxh32_hexdigest(
        repr([(str(path.relative_to(logs)), path.stat().st_size) for path in files]).encode()
    )


def _sections(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    choice = click.Choice(SECTIONS)
    return [choice.convert(name, option, context) for value in values for name in value.split(",")]


def _prepare(names: list[str], suite: Suite) -> None:
    _ = suite.data.logs(), suite.small_logs
    for name in names:
        if prepare := getattr(importlib.import_module(f"bench.sections.{name}"), "prepare", None):
            click.echo(f"making the data of {name}", err=True)
            prepare(suite)


def _measure(name: str, suite: Suite, baseline: Path | None) -> Section:
    section, start = Section(machine.describe(baseline)), time.monotonic()
    click.echo(name, err=True)
    try:
        for row in importlib.import_module(f"bench.sections.{name}").run(suite):
            section.rows.append(row)
            click.echo("  " + ", ".join(filter(None, report.cells(row).values())), err=True)
    except BenchError as error:
        section.error = str(error)
        click.echo(f"  FAILED: {error}", err=True)
    section.finished, section.seconds = time.strftime("%Y-%m-%dT%H:%M:%S%z"), time.monotonic() - start
    click.echo(f"  ({report.duration(section.seconds)} in all)", err=True)
    return section


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.option("--logs", type=FOLDER, help="Scale this folder of real logs.  [default: generate logs]")
@click.option(
    "--size", default="1GB", callback=size_in_bytes, metavar="SIZE", help="How much log text to run on."
)
@click.option("--seed", default=0, type=click.IntRange(0), help="For generating and scaling.")
@click.option(
    "--only",
    multiple=True,
    callback=_sections,
    metavar="SECTION,...",
    help=f"Run only these of: {', '.join(SECTIONS)}.",
)
@click.option("--skip", multiple=True, callback=_sections, metavar="SECTION,...", help="Leave these out.")
@click.option(
    "--baseline",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    metavar="CHECKOUT",
    help="Measure this checkout of logsearch too. Its answers must equal ours.",
)
@click.option("--no-slow-peers", is_flag=True, help="Leave out tantivy, SQLite and ripgrep on zstd files.")
@click.option("--prepare", is_flag=True, help="Make the sections' data, and measure nothing.")
@click.option("--repeats", default=5, type=click.IntRange(1), help="Most timings of one figure.")
@click.option("--cores", type=click.IntRange(1), help="Hold every tool to this many cores.  [default: all]")
@click.option("--work", type=FOLDER, help="Where data is made and kept.  [default: .bench in the checkout]")
@click.option("--output", type=FOLDER, help="Where the results go.  [default: beside the data]")
def main(
    logs: Path | None,
    size: int,
    seed: int,
    only: list[str],
    skip: list[str],
    baseline: Path | None,
    no_slow_peers: bool,
    prepare: bool,
    repeats: int,
    cores: int | None,
    work: Path | None,
    output: Path | None,
) -> None:
    """Measure logsearch beside its peers, and write results.json, results.md and results.png.

    Results are saved after each section, and sections that ran earlier on the same data stay in the report.
    Data is kept for later runs, and so are indexes until the code changes. The exit status is 1 if a command
    failed or two tools disagreed; a missed target is only reported. All sections together need about 30
    times SIZE of disk, and 15 times SIZE of memory to keep the files cached. Linux only.

    \b
    Examples:
      python -m bench --size 100MB
      python -m bench --logs /scratch/jobs --only index,queries --baseline ../released --no-slow-peers
    """
    if cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    folder = (work or CHECKOUT / ".bench") / f"{_data_name(logs)}-{size}-{seed}"
    output = output or folder
    for needed in folder, output:
        needed.mkdir(parents=True, exist_ok=True)
    results = Results(f"logs scaled from {logs.name}/" if logs else "generated logs", size, seed)
    results.merge(output / "results.json")
    chosen = [name for name in SECTIONS if name in (only or SECTIONS) and name not in skip]
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=folder) as scratch:
        shutil.copymode(folder, scratch)  # or its logs would be too private for the indexes beside it
        try:
            suite = Suite(Data(folder, logs, size, seed), Path(scratch), repeats, baseline, not no_slow_peers)
            if prepare:
                _prepare(chosen, suite)
                return
        except BenchError as error:
            raise click.ClickException(str(error)) from error
        for name in chosen:
            results.sections[name] = _measure(name, suite, baseline)
            results.save(output / "results.json")
            (output / "results.md").write_text(report.markdown(results), encoding="utf-8")
    chart.draw(results, output / "results.png")
    click.echo(f"{report.targets_table(results)}\n\nThe whole report: {output / 'results.md'}")
    if failed := [name for name in chosen if results.sections[name].error]:
        raise click.ClickException(f"these sections failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
