"""MLPerf's hyper-parameters: the events that have a value and belong to no moment of training."""

import re
from collections.abc import Iterator

from logsearch.runs.mllog import events
from logsearch.runs.settings.found import Found

_HAPPENING = re.compile(
    r"cache_clear|weights_initialization|tracked_stats|status|save_model|throughput|current_lr|trained_samples"
    r"|(?:train|eval)_(?:loss|accuracy|error)|\w*_per_sec\w*|(?:init|run|epoch|block|eval)_(?:start|stop)"
)
_MOMENT = {"epoch_num", "step_num", "step", "samples_count", "first_epoch_num"}


def read(text: str) -> Iterator[Found]:
    for key, value, kind, _, metadata in events(text):
        point = kind in (None, "POINT_IN_TIME") and value is not None and not isinstance(value, dict)
        if point and not _HAPPENING.fullmatch(key) and _MOMENT.isdisjoint(metadata):
            yield 0, key, value, key == "seed"  # each rank may have a seed of its own
