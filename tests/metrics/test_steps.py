import pytest

from logsearch.indexer.build import builder
from tests.metrics.logs import bar


def trainer(steps=30):
    text = "".join(bar(n, 4, "Loading checkpoint shards: ") for n in range(5)) + "\nloaded in 3.5s\n"
    for step in range(1, steps + 1):
        text += bar(step, steps) + f"\r{' ' * 20}\r{{'loss': {1 / step}, 'epoch': 0.5}}\n" + bar(step, steps)
        if step % 10 == 0:
            text += (
                "".join(f"\n{bar(n, 7)}\x1b[A" for n in range(8)) + "\n{'eval_loss': 0.25, 'epoch': 0.5}\n"
            )
    return text


def steps(archive, name):
    return archive.metrics(name)["step"].to_pylist()


@pytest.mark.parametrize("sizes", [builder.Sizes(), builder.Sizes(1, 1, 2000), builder.Sizes(300, 900, 4000)])
def test_the_step_is_the_training_bars_at_any_batch_size(archive_of, monkeypatch, sizes):
    monkeypatch.setattr(builder, "SIZES", sizes)
    archive = archive_of({"a.log": trainer()})
    assert steps(archive, "loss") == list(range(1, 31))
    assert steps(archive, "eval_loss") == [10, 20, 30]
    assert steps(archive, "loaded") == [None]
    assert set(steps(archive, "bar_count/Loading*")) == {None}


def test_a_stated_step_beats_the_bar(archive_of):
    text = "".join(f"{bar(n, 9, 'Training: ')}\nstep: {100 * n} loss: 0.5\n" for n in (1, 2, 3))
    assert steps(archive_of({"a.log": text}), "loss") == [100, 200, 300]


@pytest.mark.parametrize(
    "drawn", ["", bar(3, 9, "Evaluating: "), bar(3, 9, "Map: "), bar(0, 9, "Training: ")]
)
def test_no_step_where_the_log_cannot_tell(archive_of, drawn):
    assert steps(archive_of({"a.log": f"{drawn}\nloss: 0.5\n" * 3}), "loss") == [None] * 3


def test_a_bar_does_not_reach_into_another_file(archive_of):
    archive = archive_of({"job.err": trainer(3), "job.out": "{'eval_loss': 0.5}\n"})
    assert steps(archive, "eval_loss") == [None]


def test_rates_have_one_unit(archive_of):
    text = bar(1, 9, rate="4.00s/it") + bar(2, 9, rate=" 2.00it/s") + bar(3, 9, rate="?it/s")
    rates = archive_of({"a.log": text}).metrics("bar_rate")
    assert rates.select(["value", "unit"]).to_pydict() == {"value": [0.25, 2.0], "unit": ["it/s", "it/s"]}


@pytest.mark.parametrize("sizes", [builder.Sizes(), builder.Sizes(1, 1, 2000), builder.Sizes(30, 90, 4000)])
@pytest.mark.parametrize(
    "heading, pair",
    [("2025-03-02 08:15:00.1\tINFO\t[step={}/90,epoch=0]", "    {}={}"), ("[batch={}/90]:", "\t {}: {}")],
)
def test_indented_pairs_have_their_headings_step(archive_of, monkeypatch, sizes, heading, pair):
    monkeypatch.setattr(builder, "SIZES", sizes)
    pairs = [pair.format(*each) for each in [("lr", 0.5), ("device", "cuda"), ("loss", 2.5)]]
    lines = [line for step in (10, 20) for line in (heading.format(step), *pairs)]
    archive = archive_of({"a.log": "\r\n".join([*lines, "Results", pairs[2]])})
    assert steps(archive, "lr") == [10, 20]
    assert steps(archive, "loss") == [10, 20, 20]


@pytest.mark.parametrize("sizes", [builder.Sizes(), builder.Sizes(1, 1, 2000)])
def test_buffered_output_gets_no_step_from_the_bar(archive_of, monkeypatch, sizes):
    monkeypatch.setattr(builder, "SIZES", sizes)
    late = "".join(f"{{'loss': 0.5, 'epoch': 0.{n}}}\n" for n in (1, 2, 3))
    archive = archive_of({"a.log": f"{bar(3, 9)}\n{late}{bar(4, 9)}\n{{'loss': 0.5, 'epoch': 0.4}}\n"})
    assert steps(archive, "loss") == [None, None, None, 4]


@pytest.mark.parametrize(
    "name, key",
    [("", "d_loss"), ("", "train/ce"), ("Training generator: ", "loss"), ("Processing batches: ", "loss")],
)
def test_a_bar_that_shows_a_training_loss_is_the_training_bar(archive_of, name, key):
    text = "".join(bar(n, 9, name, f"2.00it/s, {key}=0.5") for n in (1, 2, 3))
    assert steps(archive_of({"a.log": text}), key) == [1, 2, 3]


def test_an_epochs_summary_does_not_make_the_evaluation_bar_the_training_bar(archive_of):
    epoch = f"{bar(25, 50)}{bar(50, 50)}\n{bar(7, 7)}\nEpoch 1: train_loss=0.5 val_loss=0.6\n"
    assert steps(archive_of({"a.log": epoch * 3}), "train_loss") == [50] * 3


def test_an_evaluations_counter_is_no_step_after_a_hosts_name(archive_of):
    assert steps(archive_of({"a.log": "node7: Test: [20/196]  Loss 0.81\n"}), "Loss") == [None]


def test_a_stated_step_goes_before_an_older_and_lower_drawing_of_the_bar(archive_of):
    stated = "".join(f"step {n} loss 0.5\n" for n in (1, 2, 3))
    text = f"{bar(1, 9, 'Training: ')}\n{stated}accuracy: 0.25\n{bar(5, 9, 'Training: ')}\naccuracy: 0.5\n"
    assert steps(archive_of({"a.log": text}), "accuracy") == [3, 5]
