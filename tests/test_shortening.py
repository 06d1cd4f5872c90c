import itertools

import pytest

from logsearch.shortening import shortened

SWEEP = [
    f"team/llama-7b-pretrain/lr_{lr}-bs{size}-cosine-warmup2000-seed{seed}/output/train"
    for lr, size, seed in itertools.product(("1e-4", "3e-4", "0.001"), (32, 64), (1, 2))
]


def test_what_differs_stays():
    assert shortened(SWEEP, 30)[SWEEP[0]] == "…lr_1e-4-bs32-…seed1/…"


@pytest.mark.parametrize("width", [22, 40, 200])
def test_names_fit_and_stay_apart_among_others(width):
    names = [
        *SWEEP,
        *(name.replace("llama", "gpt") for name in SWEEP[:2]),
        "x" * 90 + "1",
        "x" * 90 + "2",
        "",
        "a",
    ]
    short = shortened(names, width)
    assert max(map(len, short.values())) <= width and len(set(short.values())) == len(names)
    assert all(short[name] == name for name in names if len(name) <= width)
