"""Models written with `variables`."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from support import CONFIG

import bayes_filter
from bayes_filter import Categorical, Filter, Model, ModelError

DATA = {
    "motion": [True, False, None, True, True, False],
    "latch": [None, "closed", None, None, "open", None],
}


@pytest.fixture
def model():
    return bayes_filter.load(CONFIG / "door_and_person.yaml")


def test_agrees_with_the_model_multiplied_out_by_hand(model):
    by_hand = Model(
        ["open/present", "open/absent", "closed/present", "closed/absent"],
        {
            "motion": Categorical([True, False], [[0.7, 0.3], [0.05, 0.95]] * 2),
            "latch": Categorical(["open", "closed"], [[1, 0], [1, 0], [0, 1], [0, 1]]),
        },
        prior=[0.1, 0.4, 0.1, 0.4],
        transition=[
            [0.72, 0.18, 0.08, 0.02],
            [0.27, 0.63, 0.03, 0.07],
            [0.2, 0, 0.8, 0],
            [0, 0.2, 0, 0.8],
        ],
    )
    assert model.states == by_hand.states
    assert model.smooth(DATA) == approx(by_hand.smooth(DATA), abs=1e-12)
    assert model.viterbi(DATA).tolist() == by_hand.viterbi(DATA).tolist()
    assert model.decisions["occupied"].states.tolist() == [0, 2]


@pytest.mark.filterwarnings("ignore")
def test_agrees_with_pgmpy_on_the_unrolled_network(model):
    pytest.importorskip("pgmpy")
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

    tables = {"door0": ([], [0.5]), "person0": ([], [0.2])}  # parents, and P(first value)
    evidence = {}
    for t, (motion, latch) in enumerate(zip(*DATA.values(), strict=True), 1):
        tables[f"door{t}"] = [f"door{t - 1}"], [0.9, 0.2]
        tables[f"person{t}"] = [f"door{t - 1}", f"person{t - 1}"], [0.8, 0.3, 1, 0]
        tables[f"motion{t}"] = [f"person{t}"], [0.7, 0.05]
        tables[f"latch{t}"] = [f"door{t}"], [1, 0]
        evidence |= {} if motion is None else {f"motion{t}": int(not motion)}
        evidence |= {} if latch is None else {f"latch{t}": int(latch == "closed")}
    network = DiscreteBayesianNetwork(
        [(p, n) for n, (parents, _) in tables.items() for p in parents]
    )
    for name, (parents, first) in tables.items():
        rows = [first, [1 - p for p in first]]
        network.add_cpds(TabularCPD(name, 2, rows, parents or None, [2] * len(parents) or None))

    query = VariableElimination(network).query
    filtered, smoothed = model.marginals(model.filter(DATA)), model.marginals(model.smooth(DATA))
    for name in "door", "person":
        for t in range(1, 7):
            so_far = {key: value for key, value in evidence.items() if int(key[-1]) <= t}
            for ours, known in (filtered, so_far), (smoothed, evidence):
                theirs = query([f"{name}{t}"], known, show_progress=False).values
                assert ours[name][t - 1] == approx(theirs, abs=1e-12)


GRID = """
variables:
  x: {states: 1000, prior: {3: 1}, transition: identity}
  y: {states: 1000, prior: {5: 1}, transition: identity}
actions:
  transition:
    east: {x: shift.npz}
    north: {y: shift.npz}
sensors:
  column: {given: [x], scores: [4], error_rate: 0}
decisions:
  home: {states: {x: [4, 5], y: 6}, enter: 0.9, exit: 0.1}
"""


def test_a_million_joint_states_stay_sparse(model_of, tmp_path):
    shift = 0.8 * np.roll(np.eye(1000), 1, axis=1) + 0.2 * np.eye(1000)
    sparse.save_npz(tmp_path / "shift.npz", sparse.csr_matrix(shift))
    model = model_of(GRID)
    live = Filter(model)
    marginals = model.marginals(live.step({"action": ["east", "north"], "column": 1.0}))
    assert (marginals["x"][4], marginals["y"][6]) == approx((1, 0.8))
    assert (live.most_likely, model.transition.nnz) == ("4/6", 1_000_000)
    assert model.decisions["home"].states.tolist() == [4006, 5006]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("given: [person]", "given: [people]", "unknown variable 'people'"),
        ("given: [door, person]", "given: [door, door]", "listed twice"),
        ("present: [1, 0], absent: [0, 1]", "present: [1, 0]", "'absent' has no entry"),
        ("absent: [0.3, 0.7]", "absent: [0.3, 0.8]", "row 'open/absent' sums to 1.1"),
        ("person.present", "present", "VARIABLE.STATE"),
        ("period: 1.0", "prior: [1]", "with 'variables'"),
    ],
)
def test_errors(model_of, old, new, cause):
    with pytest.raises(ModelError, match=cause):
        model_of((CONFIG / "door_and_person.yaml").read_text().replace(old, new))
