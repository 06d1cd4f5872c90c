"""Which commands there are, and which of them some arguments ask for."""

# Each command is the attribute of that name in its module, which loads only when the command runs.
COMMANDS = {
    "search": "search",
    "cat": "search",
    "view": "view",
    "tail": "view",
    "index": "indexing",
    "reindex": "indexing",
    "follow": "follow",
    "verify": "maintenance",
    "repair": "maintenance",
    "rm": "maintenance",
    "doctor": "doctor",
    "formats": "formats",
    "explain": "formats",
    "runs": "listing",
    "metrics": "listing",
    "config": "listing",
    "sql": "sql",
    "export": "sql",
    "plot": "plot",
    "spikes": "spikes",
    "why": "why",
    "hosts": "cluster",
    "goodput": "cluster",
    "ranks": "ranks",
    "nccl": "nccl",
    "patterns": "patterns",
    "diff": "diff",
    "stages": "stages",
    "show": "show",
    "serve": "web",
    "report": "web",
}

PAGED = frozenset(
    ("search", "cat", "view", "tail", "formats", "explain", "runs", "ranks", "metrics", "config", "sql")
    + ("why", "hosts", "goodput", "nccl", "patterns", "diff", "stages", "show", "spikes")
)
"""Those whose long output goes through a pager. They end by themselves, and draw no progress among their results."""


def with_command_first(arguments: list[str]) -> list[str]:
    """Lets `--index` stand before the command, and makes `search` the default command."""
    first = "".join(arguments[:1])
    leading = 2 if first == "--index" else int(first.startswith("--index="))
    index, rest = arguments[:leading], arguments[leading:]
    if rest and rest[0] in COMMANDS:
        return [rest[0], *index, *rest[1:]]
    if arguments and rest[:1] not in (["-h"], ["--help"], ["--version"]):
        return ["search", *arguments]
    return rest
