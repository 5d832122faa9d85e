"""Sample states and readings from a model."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayes_filter.arrays import Array, Ints
from bayes_filter.model.channels import Sensor
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.sensors import History
from bayes_filter.sensors.tabular import RowSampler

_BLOCK = 50_000
_LIFETIME = 30  # steps for which an object is seen
_OBJECTS_AT_A_TIME = 3

Sampled = tuple[Ints, dict[str, Array]]  # some rows' states, and each channel's final values


def sampled_sensors(model: Model) -> dict[str, Sensor]:
    """A history has no values of its own. It is worked out from another's."""
    return {n: each for n, each in model.sensors.items() if not isinstance(each.kind, History)}


def sample(
    model: Model, steps: int, seed: int | np.random.Generator | None, restarts: range = range(0)
) -> Iterator[Sampled]:
    """Actions are drawn evenly. The steps in `restarts` begin from the prior again."""
    random = np.random.default_rng(seed)
    prior = RowSampler(model.prior[None])
    state = prior.draw(0, random.random())
    moves, sensors = [], sampled_sensors(model)
    if model.transition is not None:
        moves = [
            RowSampler(each.matrix) for each in model.dynamics.by_action or [model.dynamics.default]
        ]
    for done in range(0, steps, _BLOCK):
        count = min(_BLOCK, steps - done)
        if moves:
            actions, path = random.integers(len(moves), size=count), []
            draws = zip(actions.tolist(), random.random(count).tolist(), strict=True)
            for step, (action, chance) in enumerate(draws, done):
                if step in restarts:
                    state = prior.draw(0, random.random())
                path.append(state := moves[action].draw(state, chance))
            states = np.array(path)
        else:
            states = prior.draw_all(np.zeros(count, np.int64), random)
        values = {name: each.kind.sample(states, random) for name, each in sensors.items()}
        if model.actions:
            values[ACTION] = model.actions.typical(actions)
        yield states, values


def sample_objects(
    model: Model, steps: int, seed: int | None
) -> Iterator[tuple[Ints, Ints, Sampled]]:
    """A few objects at a time, which come and go. Each has a row in every step of its life.

    Each block comes after its rows' times, in nanoseconds, and their ids.
    """
    assert model.objects
    inputs, random = model.inputs, np.random.default_rng(seed)
    shortest = min([model.objects.expire_ns, *inputs.timeouts.values()])
    interval = inputs.period or max(shortest // 10, 1)
    # What is about the scene is drawn along with one object's state, so that one has to be alone.
    is_alone = model.actions or model.sensors.keys() - inputs.of_objects
    width = 1 if is_alone else min(_OBJECTS_AT_A_TIME, model.objects.most)
    ages = np.arange(width) * _LIFETIME // width  # of the first objects, as the table begins
    side_by_side = [
        sample(model, steps, random, range(_LIFETIME - age, steps, _LIFETIME)) for age in ages
    ]
    for number, blocks in enumerate(zip(*side_by_side, strict=True)):
        states, values = zip(*blocks, strict=True)
        own = number * _BLOCK + np.arange(len(states[0]))
        ids = (own[:, None] + ages) // _LIFETIME * width + np.arange(width) + 1
        columns = {name: _interleaved([each[name] for each in values]) for name in values[0]}
        yield (own * interval).repeat(width), ids.ravel(), (_interleaved(states), columns)


def _interleaved(columns: Sequence[Array]) -> Array:
    return np.stack(columns, axis=1).reshape(-1, *columns[0].shape[1:])
