"""The command line: the only code that prints or exits."""

from logsearch.tuning import tune_interpreter


def main() -> None:
    tune_interpreter()  # first, so that no garbage is collected during the imports
    from logsearch.cli.running import run_and_exit

    run_and_exit()
