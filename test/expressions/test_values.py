"""Expressions over a step's named values, live and over a recording."""

import copy
import pickle
import tracemalloc
from math import inf, nan

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import linregress

from bayes_filter.errors import ModelError
from bayes_filter.expressions.parser import quoted
from bayes_filter.expressions.values import Values


def stepped(values, columns, steps):
    """What `over` gives, by way of `step`."""
    results = {name: np.full(len(steps), nan) for name in values.names}
    past, set_aside = None, {}
    for row, span in enumerate(np.diff(steps, prepend=-1).tolist()):
        found, wrong, past = values.step(past, {n: c[row] for n, c in columns.items()}, span)
        for name, result in found.items():
            results[name][row] = result
        for name in wrong:
            set_aside[name] = set_aside.get(name, 0) + 1
    return results, set_aside


def work(text, steps=None, set_aside=None, tolerance=0, **columns):
    """One expression's results, which must be the same both ways, within the tolerance."""
    values = Values({"v": text}, columns)
    worked = values.over(columns, steps)
    rows = range(len(worked.values["v"]))
    results, wrong = stepped(values, columns, rows if steps is None else steps)
    assert_allclose(worked.values["v"], results["v"], rtol=tolerance, atol=tolerance)
    assert worked.set_aside == wrong
    assert set_aside in (None, wrong.get("v", 0))
    return results["v"]


def holed(random, count, share=0.3):
    return np.where(random.random(count) < share, nan, random.normal(size=count))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a + 2 * b / 3 - +1", lambda a, b: -a + 2 * b / 3 - 1),
        ("abs(a) ** b + b ** 2 + sqrt(abs(b))", lambda a, b: abs(a) ** b + b**2 + abs(b) ** 0.5),
        ("a ** 0 + 1 ** b", lambda a, b: 2),
        ("(a < b) + 2 * (a >= 0) + 4 * (a == a)", lambda a, b: (a < b) + 2 * (a >= 0) + 4),
        ("-1 <= a < b", lambda a, b: (a >= -1) & (a < b)),
        ("a > 0 and not b > 0 or b != b", lambda a, b: (a > 0) & (b <= 0)),
        ("min(a, b, 0) + max(a, b)", lambda a, b: np.minimum(a, b).clip(max=0) + np.maximum(a, b)),
        ("norm(a, b)", np.hypot),
    ],
)
def test_operators_agree_with_numpy_and_need_every_name(text, expected):
    random = np.random.default_rng(0)
    a, b = holed(random, 500), holed(random, 500)
    assert_allclose(
        work(text, set_aside=0, a=a, b=b), np.where(np.isnan(a + b), nan, expected(a, b))
    )


def slope(window):
    places = np.flatnonzero(window == window)
    return linregress(places, window[places]).slope if len(places) > 1 else nan


SUMMARIES = {
    "mean(W)": np.nanmean,
    "sum(W)": np.nansum,
    "min(W)": np.nanmin,
    "max(W)": np.nanmax,
    "median(W)": np.nanmedian,
    "std(W)": lambda w: np.nanstd(w) if np.isfinite(w).sum() > 1 else nan,
    "slope(W)": slope,
    "rms(W)": lambda w: np.nanmean(w**2) ** 0.5,
    "norm(W)": lambda w: np.linalg.norm(w[w == w]),
    "count(W)": lambda w: np.isfinite(w).sum(),
    "count(abs(W) > 1)": lambda w: (abs(w) > 1).sum(),
    "W[0]": lambda w: w[0],
    "W[-2]": lambda w: w[-2],
    "slope(W[::-1])": lambda w: -slope(w),
    "sum(W[:-1])": lambda w: np.nansum(w[:-1]) if np.isfinite(w[:-1]).any() else nan,
    "median(W[1:])": lambda w: np.nanmedian(w[1:]),
    "(W - x)[0]": lambda w: w[0] - w[-1],
    "count(W > x)": lambda w: (w > w[-1]).sum(),
    "max(abs(W - mean(W)))": lambda w: np.nanmax(abs(w - np.nanmean(w))),
}


@pytest.mark.parametrize("text", SUMMARIES)
@pytest.mark.parametrize(
    ("length", "share"), [(2, 0), (7, 0), (7, 0.3), (30, 0.9), (70, 0), (75, 0.3), (900, 0.3)]
)
def test_windows_agree_with_numpy_and_scipy(text, length, share):
    x = holed(np.random.default_rng(length), 200, share)
    windows = sliding_window_view(np.append([nan] * (length - 1), x), length)
    expected = np.array([SUMMARIES[text](w) if w[-1] == w[-1] else nan for w in windows])
    text = text.replace("W", f"last(x, {length})")
    assert_allclose(work(text, set_aside=0, tolerance=1e-12, x=x), expected, atol=1e-12)
    # Steps with no value may just as well be left out.
    steps = np.flatnonzero(x == x)
    spaced = work(text, steps + 10**12, tolerance=1e-12, x=x[steps])
    assert_allclose(spaced, expected[steps], atol=1e-12)


@pytest.mark.parametrize("name", ["mean", "std", "min", "max", "sum", "median"])
def test_a_long_recording_agrees_with_pandas(name):
    x = np.random.default_rng(0).normal(size=100_000)
    x[70_000:71_000:3] = nan
    rolling = pytest.importorskip("pandas").Series(x).rolling(100, 1 + (name == "std"))
    expected = rolling.std(ddof=0) if name == "std" else getattr(rolling, name)()
    found = Values({"v": f"{name}(last(x, 100))"}, "x").over({"x": x}).values["v"]
    assert_allclose(found, expected.where(x == x), atol=1e-10)


@pytest.mark.parametrize("text", ["slope(W)", "min(W)", "median(W)", "W[3]", "count(W > x)"])
def test_a_recording_with_gaps_is_the_same_across_its_pieces(text):
    random = np.random.default_rng(0)
    steps = random.choice([1, 2, 30, 400], 2000).cumsum()  # over several pieces of cells
    work(text.replace("W", "last(x, 300)"), steps, tolerance=1e-9, x=holed(random, 2000))


def test_a_slice_of_a_window_agrees_with_pandas_on_a_long_recording():
    x = holed(np.random.default_rng(0), 20_000, 0.1)
    expected = pytest.importorskip("pandas").Series(x).shift(5).rolling(15, 2).std(ddof=0)
    found = Values({"v": "std(last(x, 20)[:15])"}, "x").over({"x": x}).values["v"]
    assert_allclose(found, expected.where(x == x), atol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_live_and_recorded_agree_on_awkward_data(seed):
    random = np.random.default_rng(seed)
    n, m = random.integers(2, 12, 2)
    texts = {f"v{k}": text.replace("W", f"last(x, {n})") for k, text in enumerate(SUMMARIES)}
    texts["nested"] = f"mean(last(v5 / y, {m})) + max(last(slope(last(sqrt(y), {n})), {m}))"
    texts["both"] = f"sum(last(x, {n}) * last(y, {n}) - y) ** y"
    size = [3, 3, 1e9 + 0.1, 1e100][seed // 2 % 4]
    pool = [0, 0.1, 0.1, 1, -3, size, 1e-170, inf, -inf, nan]
    columns = {
        name: np.where(random.random(150) < random.random(), random.choice(pool, 150), 0.3)
        for name in "xy"
    }
    steps = random.choice([1, 1, 1, 1, 2, 5, 10 ** (seed % 2 * 15)], 150).cumsum()
    values = Values(texts, "xy")
    worked, (results, set_aside) = values.over(columns, steps), stepped(values, columns, steps)
    for name in texts:
        rounding = 1e-13 * size * (size if name in ("nested", "both") else 1)
        assert_allclose(worked.values[name], results[name], 1e-9, rounding, err_msg=name)
    assert worked.set_aside == set_aside


@pytest.mark.parametrize("text", ["mean(W)", "max(W)", "median(W)", "W[0]", "sum(W - x) + x"])
def test_a_window_of_one_step_is_the_value_itself(text):
    x = holed(np.random.default_rng(0), 50)
    assert_array_equal(work(text.replace("W", "last(x, 1)"), x=x), x)


def test_a_constant_is_exact_even_after_a_spike():
    columns = {"x": np.array([1e15, inf, -3, *[0.1] * 40])}
    for text, exact in {"mean": 0.1, "std": 0, "slope": 0, "median": 0.1}.items():
        values = Values({"v": f"{text}(last(x, 7))"}, columns)
        live, _ = stepped(values, columns, range(43))
        assert {*live["v"][9:], *values.over(columns).values["v"][9:]} == {exact}


def test_a_share_of_whole_numbers_stays_on_its_side_of_an_edge():
    assert set(work("mean(last(x, 5))", x=np.tile([1.0, 0, 1, 1, 0], 9)[1:])[4:]) == {0.6}


@pytest.mark.parametrize("name", ["std", "slope"])
def test_a_big_offset_costs_no_precision(name):
    x = np.random.default_rng(0).integers(0, 100, 300) / 1024
    text = f"{name}(last(x, 20))"
    assert_array_equal(work(text, x=x + 2.0**40), work(text, x=x))


def test_an_infinity_counts_only_while_it_is_in_the_window():
    x = np.array([1, inf, 3, 5, -inf, inf, 2, 2])
    means = [1, inf, inf, 4, -inf, nan, inf, 2]
    assert_array_equal(work("mean(last(x, 2))", set_aside=1, x=x), means)
    assert_array_equal(work("std(last(x, 2))", set_aside=5, x=x), [*[nan] * 3, 1, *[nan] * 3, 0])


def test_only_a_result_that_is_no_number_is_set_aside():
    x = np.array([4, nan, -1, 0])
    assert_array_equal(work("sqrt(x) / x", set_aside=2, x=x), [0.5, nan, nan, nan])
    assert_array_equal(work("x * 9**9**9", set_aside=1, x=x), [inf, nan, -inf, nan])


def test_any_step_can_be_worked_out_again():
    values = Values({"v": "std(last(x, 4)) + median(last(x, 3))"}, "x")
    x, pasts = np.random.default_rng(0).normal(size=30), [None]
    for value in x:
        pasts.append(values.step(pasts[-1], {"x": value})[2])
    for late in reversed(range(1, 29)):
        changed = x.copy()
        changed[late] = 5
        past, expected = pasts[late], values.over({"x": changed}).values["v"]
        for row in range(late, 30):
            results, _, past = values.step(past, {"x": changed[row]})
            assert results == {"v": pytest.approx(expected[row], abs=1e-12)}


def test_memory_follows_the_window_and_not_the_steps():
    def held(length, keep):
        values = Values({"v": f"mean(last(x, {length})) + last(x, 3)[0]"}, "x")
        tracemalloc.start()
        pasts = [None]
        for step in range(3000):
            pasts[keep:] = [values.step(pasts[-1], {"x": step})[2]]
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size

    assert held(1000, keep=3000) < 1.5 * held(10, keep=3000) < 3000 * 1500
    assert held(10, keep=0) < held(10, keep=3000) / 10


def test_values_are_put_in_order_and_know_what_they_rest_on():
    texts = {"c": "b + z", "b": "mean(last(a, 2))", "a": "2 * x", "d": "y"}
    values = pickle.loads(pickle.dumps(Values(texts, "wxyz")))
    assert [name for name in values.names if name != "d"] == ["a", "b", "c"]
    assert values.with_past == {"b", "c"} and values.needs == set("xyz")
    assert values.uses["c"] == {"x", "z"}
    results, _, past = values.step(None, {"x": 1, "z": True})
    assert results == {"a": 2, "b": 2, "c": 3}
    assert values.step(copy.deepcopy(past), {"a": 4})[0] == {"a": 4, "b": 3}
    assert values.over({"b": [1, nan], "z": [1, 1]}).values["c"] == pytest.approx(
        [2, nan], nan_ok=True
    )
    assert values.over({"x": []}).values["c"].shape == (0,)
    assert not Values({})


@pytest.mark.parametrize(
    "name", ["x", "Light (lux)", "a`b", "and", "lambda", "µ", "1e3", "a.b", "_0"]
)
def test_any_name_can_be_spelled(name):
    assert Values({"v": f"2 * {quoted(name)}"}, [name]).step(None, {name: 2})[0] == {"v": 4}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sped + 1", "did you mean 'speed'"),
        ("left-wheel", "`left-wheel`"),
        ("v + 1", "circle"),
        ("w", "circle"),
        ("3", "names no signal"),
        ("speed[0]", r"last\(speed, 2\)\[0\]"),
        ("last(speed, 3)", "one number"),
        ("std(speed)", r"std\(last\(x, 10\)\)"),
        ("std(last(speed, 1))", "several values"),
        ("std(speed, 20)", r"std\(last\(x, N\)\)"),
        ("mean(last(speed))", "2 arguments"),
        ("mean(last(speed, 0))", "whole number"),
        ("mean(last(speed, 2.5))", "whole number"),
        ("mean(last(speed, speed))", "whole number"),
        ("mean(last(speed, 9**9**9))", "whole number"),
        ("mean(last(speed, 1e9))", "limit of 100,000"),
        ("mean(last(speed, 60000)) + std(last(speed, 60000))", "limit is 100,000"),
        ("median(last(speed, 20000))", "limit is 10,000"),
        ("mean(last(last(speed, 9), 9))", "one number in each step"),
        ("mean(last(speed, 3) - last(speed, 4))", "3 and 4"),
        ("last(speed, 3)[3]", "picks nothing"),
        ("yaw(speed)", "'field'"),
    ],
)
def test_a_wrong_value_is_explained(text, cause):
    with pytest.raises(ModelError, match=cause) as caught:
        Values({"v": text, "w": "v"}, ["speed", "left-wheel"])
    assert caught.value.path == ("v",)


def test_limits_hold_for_a_whole_model():
    Values({f"v{k}": f"mean(last(x, 5)) + {k}" for k in range(1000)}, "x")  # one window, shared
    with pytest.raises(ModelError, match="101 windows"):
        Values({f"v{k}": f"mean(last(x + {k}, 5))" for k in range(1000)}, "x")
    with pytest.raises(ModelError, match="limit is 10,000"):
        Values({f"v{k}": "x + 1" for k in range(5000)}, "x")
