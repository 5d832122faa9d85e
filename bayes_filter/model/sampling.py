"""Sample states and readings from a model."""

from collections.abc import Iterator

import numpy as np

from bayes_filter.arrays import Array, Ints
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.sensors.tabular import RowSampler

_BLOCK = 50_000


def sample(model: Model, steps: int, seed: int | None) -> Iterator[tuple[Ints, dict[str, Array]]]:
    """Blocks of states, with each channel's final values. Actions are drawn evenly."""
    random = np.random.default_rng(seed)
    prior = RowSampler(model.prior[None])
    state = prior.draw(0, random.random())
    moves = []
    if model.transition is not None:
        moves = [
            RowSampler(each.matrix) for each in model.dynamics.by_action or [model.dynamics.default]
        ]
    for done in range(0, steps, _BLOCK):
        count = min(_BLOCK, steps - done)
        if moves:
            actions = random.integers(len(moves), size=count)
            draws = zip(actions.tolist(), random.random(count).tolist(), strict=True)
            states = np.array([state := moves[action].draw(state, p) for action, p in draws])
        else:
            states = prior.draw_all(np.zeros(count, np.int64), random)
        values = {name: s.kind.sample(states, random) for name, s in model.sensors.items()}
        if model.actions:
            values[ACTION] = model.actions.typical(actions)
        yield states, values
