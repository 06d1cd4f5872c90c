"""What a metric may be measured in. Where a run prints one name in several, all but training's start with theirs."""

PHASES = ("", "val", "test", "eval")
