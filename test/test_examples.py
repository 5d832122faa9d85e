"""The examples that need no ROS."""

import runpy

import numpy as np
from scipy import sparse
from support import ROOT

import bayes_filter


def test_the_robot_finds_itself_and_again_after_being_carried(tmp_path):
    example = runpy.run_path(str(ROOT / "examples" / "localisation.py"))
    model = bayes_filter.load(example["write_model"](tmp_path))
    assert all(sparse.issparse(move.matrix) for move in model.dynamics.by_action)
    runs = [list(example["drive"](model, np.random.default_rng(seed))) for seed in range(10)]
    sure = np.median([[belief[state] for state, belief in run] for run in runs], axis=0)
    assert sure[0] < 0.3 and sure[20] < 0.3
    assert sure[19] > 0.7 and sure[39] > 0.7
