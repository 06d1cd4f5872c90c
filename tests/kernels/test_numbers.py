"""Parsed numbers equal Python's `float()`, bit for bit."""

import math
import random
import struct
from decimal import Decimal, localcontext

import pytest

from logsearch import extract


def check(literals):
    metrics = extract([f"step: 1 loss: {literal}" for literal in literals]).metrics
    assert metrics["row"].to_pylist() == list(range(len(literals)))
    parsed = zip(literals, metrics["value"].to_pylist(), strict=True)
    assert [text for text, value in parsed if value.hex() != float(text.replace(",", "")).hex()] == []


def doubles(seed, count):
    draw = random.Random(seed)
    found = (struct.unpack("d", draw.randbytes(8))[0] for _ in range(count))
    return [value for value in found if math.isfinite(value)]


@pytest.mark.parametrize("form", ["{!r}", "{:.17g}", "{:.6E}", "{:.3e}", "{:.25e}"])
def test_any_double_as_programs_print_it(form):
    check([form.format(value) for value in doubles(form, 20_000)])


def test_decimals_of_every_length():
    draw = random.Random(1)

    def digits(most):
        return "".join(draw.choices("0123456789", k=draw.randint(1, most)))

    exponents = ["", "", "e-5", "E+07", "e12", "e-300", "e-330", "e+300"]
    check(
        [
            f"{draw.choice('-+ ')}{digits(12)}.{digits(30)}{draw.choice(exponents)}".strip()
            for _ in range(30_000)
        ]
    )


def test_ties_and_their_neighbours():
    draw, literals = random.Random(2), []
    with localcontext(prec=200):
        for _ in range(3000):
            value = draw.uniform(1, 2) * 2.0 ** draw.randint(-20, 70)
            tie = (Decimal(value) + Decimal(math.nextafter(value, math.inf))) / 2
            literals += [f"{tie + nudge * Decimal(10) ** -80:f}" for nudge in (-1, 0, 1)] + [f"{tie:f}"]
    check(literals)


def test_edges():
    check(
        "0 -0.0 .5 -.5 1e5 1E5 1e-5 007 5e-324 2.47e-324 2.48e-324 2.2250738585072011e-308 1.7976931348623157e308 "
        "1.7976931348623159e308 1e309 1e-400 0e999 1e99999999999 9007199254740993 18446744073709551616 "
        "12,345 1,234,567.25 nan NaN inf -inf Infinity -Infinity".split()
    )
