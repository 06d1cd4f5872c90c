import pytest

from logsearch.runs.metrics.names import is_duration, is_rate


@pytest.mark.parametrize(
    ("name", "unit", "kind"),
    [
        ("speed", "img/s", "rate"),
        ("done", "jobs/min", "rate"),
        ("tokens_per_sec", None, "rate"),
        ("imgs_sec", None, "rate"),
        ("time/fps", None, "rate"),
        ("compute", "TFLOPs", "rate"),
        ("speed", "s/it", "duration"),
        ("forward", "ms", "duration"),
        ("ms/batch", None, "duration"),
        ("timing_s/step", None, "duration"),
        ("score/min", None, None),
        ("learning_rate", None, None),
        ("total_timesteps", None, None),
    ],
)
def test_rates_and_durations(name, unit, kind):
    assert (is_rate(name, unit), is_duration(name, unit)) == (kind == "rate", kind == "duration")
