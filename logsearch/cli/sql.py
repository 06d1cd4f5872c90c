"""The `sql` and `export` commands."""

import click

from logsearch.api.archive import Archive
from logsearch.cli.options import format_options, index_option, run_option
from logsearch.cli.output import exit_unless, note, print_rows, print_table
from logsearch.queries.sql import sql_pieces


@click.command()
@click.argument("query")
@index_option
@run_option
@format_options
def sql(archive: Archive, query: str, run: tuple[str, ...], output_format: str | None) -> None:
    """Run DuckDB SQL over the tables runs, records, metrics, config, attempts, ranks and communicators.

    With --run, only those runs are read, which is quicker than a WHERE clause.

    \b
    Examples:
      logsearch sql "SELECT run, min(value) FROM metrics WHERE name = 'loss' GROUP BY run"
      logsearch sql "DESCRIBE records"
    """
    from logsearch.tables.arrow_rows import rows_of

    pieces = sql_pieces(archive, query, run)
    columns: list[str] = []
    for name in next(pieces).column_names:  # a join may repeat a name, and a row has each key once
        while name in columns:
            name += "_1"
        columns.append(name)
    if columns:
        rows = (row for piece in pieces for row in rows_of(piece.rename_columns(columns)))
        exit_unless(print_rows(rows, columns, output_format))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False))
@click.option(
    "--table",
    multiple=True,
    type=click.Choice(["runs", "records", "metrics", "config", "attempts", "ranks", "communicators"]),
    help="Only this table. Repeatable.",
)
@click.option("--tensorboard", is_flag=True, help="Write the metrics as TensorBoard's event files instead.")
@index_option
@run_option
@format_options
def export(
    archive: Archive,
    folder: str,
    table: tuple[str, ...],
    tensorboard: bool,
    run: tuple[str, ...],
    output_format: str | None,
) -> None:
    """Write the tables of `sql` into FOLDER as Parquet files, or the metrics for TensorBoard.

    \b
    Examples:
      logsearch export tables/ --table metrics --table config
      logsearch export boards/ --tensorboard --run 'sft-*'
    """
    if not print_table(archive.export(folder, table=table, run=run, tensorboard=tensorboard), output_format):
        note("no metrics found")
        exit_unless(False)
