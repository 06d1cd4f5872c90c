import pytest

STEPS = [2**31 - 1, 2**31, 2**32 + 5, 10**15]


@pytest.mark.parametrize(
    "form",
    ["step {} | loss 1.5{}", "iteration {}/9000000000000000 | loss: 2.5{}", '{{"step": {}, "loss": 0.5{}}}'],
)
def test_steps_have_64_bits(archive_of, form):
    archive = archive_of({"a.log": "".join(form.format(step, n) + "\n" for n, step in enumerate(STEPS))})
    assert archive.metrics("loss")["step"].to_pylist() == STEPS
    assert [hit.step for hit in archive.search("loss")] == STEPS
    assert archive.count(step=2**32 + 5) == 1
    assert archive.show("a")["last_step"].to_pylist() == STEPS[-1:]
