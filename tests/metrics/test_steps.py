import pytest

from logsearch.indexer import builder


def bar(count, total, name="", rate="2.00it/s"):
    return f"\r{name}{100 * count // total:3}%|###   | {count}/{total} [00:10<00:20, {rate}]"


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
