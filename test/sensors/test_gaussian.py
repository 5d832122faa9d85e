import re

import pytest
from pytest import approx
from scipy.optimize import brentq
from scipy.stats import norm

MODEL = """
    states: [ok, bad]
    sensors:
      x:
        gaussian:
          ok: {{mean: {}, std: {}}}
          bad: {{mean: 70, std: 3}}
"""


@pytest.mark.parametrize(("mean", "side", "far"), [(58, "above", 200), (82, "below", -60)])
def test_check_names_the_reading_at_which_two_gaussians_turn_round(cli, write, mean, side, far):
    said = cli("check", write("m.yaml", MODEL.format(mean, 8))).out
    (reading,) = re.findall(
        rf"x turns round at ([\d.]+): {side} that, .* for ok and against bad", said
    )
    even = brentq(lambda x: norm.logpdf(x, 70, 3) - norm.logpdf(x, mean, 8), 70, far)
    assert float(reading) == approx(even, abs=0.01)


@pytest.mark.parametrize(("mean", "std"), [(58, 3), (70, 8)])
def test_gaussians_with_one_std_or_one_mean_do_not_turn_round(cli, write, mean, std):
    outcome = cli("check", write("m.yaml", MODEL.format(mean, std)))
    assert outcome.status == 0 and "turns round" not in outcome.out
