"""Any text gives an expression or a clear error."""

import random
from collections import Counter
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.bag_writer import scan
from support.reading import reader

from bayes_filter.errors import BadReading, ModelError
from bayes_filter.expressions.parser import parse
from bayes_filter.expressions.values import Values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected something like"),
        ("a b", "expected something like"),
        ("abs(a", "brackets"),
        ("a ^ 2", r"written \*\*"),
        ("a = 2", "written =="),
        ("a && b", "'and'"),
        ("name == 'left'", "'where'"),
        ("ranges.min()", r"min\(ranges\)"),
        ("sqrt(a, b)", "1 argument, not 2"),
        ("max()", "1 argument, not 0"),
        ("a[b]", "whole number"),
        ("a[::0]", "step"),
        ("eval(a)", "unknown function 'eval'"),
        ("__import__('os')", "no meaning"),
        ("(lambda: a)()", "cannot read"),
        ("[a for a in b]", "cannot read"),
        ("a" * 1001, "limit of 1,000"),
        ("(" * 400 + "a" + ")" * 400, "limit of 50"),
        ("-" * 999 + "a", "limit of 50"),
        ("a or " * 150 + "a", "limit of 50"),
        ("max(" + "a," * 400 + ")", "limit of 50"),
        ("(0<" * 20 + "a" + "<1)" * 20, "1,000 parts"),
    ],
)
def test_what_is_not_in_the_language_is_explained(text, cause):
    with pytest.raises(ModelError, match=cause):
        parse(text)


FUNCTIONS = "abs sqrt min max mean median std rms sum count norm slope yaw last".split()
SIGNS = [*"+-*/<>", "**", "==", "!=", " and ", " or "]
NOISE = [*"()[]*,.:`'\\#\n\0 é٣²\ud800", "//", "...", "not ", " if ", "1e999", "9" * 400, "0x1"]


def expression(dice, names, depth):
    def inner():
        return expression(dice, names, depth - 1)

    if depth == 0 or dice.random() < 0.2:
        return dice.choice([*names, *names, "0", "2", "-1.5"])
    return dice.choice(
        [
            lambda: f"{inner()}{dice.choice(SIGNS)}{inner()}",
            lambda: f"{dice.choice(FUNCTIONS)}({inner()})",
            lambda: f"{dice.choice(FUNCTIONS)}({inner()})",
            lambda: f"{dice.choice(FUNCTIONS)}({inner()}, {inner()})",
            lambda: f"({inner()})[{dice.choice(['0', '-1', '9', '*', '1:', '::-2'])}]",
            lambda: f"({dice.choice(['not ', '-'])}{inner()})",
        ]
    )()


def texts(names):
    """Well-formed expressions, and a third of them damaged."""
    dice = random.Random(0)
    for _ in range(4000):
        text = expression(dice, names, dice.randint(1, 4))
        while dice.random() < 0.3:
            at = dice.randrange(len(text) + 1)
            text = text[:at] + dice.choice(NOISE) + text[at + dice.randrange(3) :]
        yield text


def test_any_text_is_a_field_or_an_error():
    scans = [scan(ranges) for ranges in ([1, nan, inf, -inf, 0, 3], [], [2], [inf, inf])]
    outcomes = Counter()
    for text in texts(["ranges", "ranges[0]", "intensities", "range_max"]):
        try:
            read = reader(scans[0], text)
        except ModelError as error:
            outcomes["refused"] += bool(str(error))
            continue
        for message in scans:
            try:
                reading = read(message)
            except BadReading:
                outcomes["set aside"] += 1
            else:
                assert reading is None or (
                    isinstance(reading, float | int | np.floating) and reading == reading
                ), text
                outcomes["read"] += 1
    assert len(outcomes) == 3 and min(outcomes.values()) > 300


def test_any_text_is_an_error_or_a_value_that_is_the_same_live_and_recorded():
    columns = {"a": [1, 0.3, nan, -2, inf, 0, 7, 7], "b": [0, 2.5, 1, 1, 3, nan, -1, 0.1]}
    accepted = 0
    for text in texts(["a", "b", "last(a, 3)", "last(b, 3)", "std(last(b, 2))"]):
        try:
            values = Values({"v": text}, columns)
        except ModelError as error:
            assert str(error)
            continue
        accepted += 1
        past, live = None, []
        for a, b in zip(*columns.values(), strict=True):
            results, _, past = values.step(past, {"a": a, "b": b})
            live.append(results.get("v", nan))
        assert_allclose(values.over(columns).values["v"], live, 1e-12, 1e-12, err_msg=text)
    assert accepted > 300
