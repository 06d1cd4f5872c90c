"""The benchmark suite. Run `python -m bench --help` in a checkout."""
