"""`logsearch doctor`."""

import click


@click.command()
def doctor() -> None:
    """Say which engine would run, and why."""
    from logsearch.kernels.engine import gpu_problem

    click.echo(gpu_problem() or "the GPU engine can run")
