"""How much of T to keep.

A filter counts a sensor's error again in every step that it lasts, and can then do worse than
no filter. Blending T with the prior makes it forget faster; with none of T, it only classifies.
"""

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.inference import numerics, sequence
from bayes_filter.inference.belief import Belief
from bayes_filter.inference.evidence import Evidence
from bayes_filter.inference.moves import Moves
from bayes_filter.learning.choosing import Choice
from bayes_filter.learning.examples import BLOCKS, Examples
from bayes_filter.learning.transitions import MoveCounts
from bayes_filter.learning.validation import HeldOut, clearly_better, no_worse

SHARES = (1.0, 0.99, 0.9, 0.7, 0.4, 0.0)


def blend(tables: list[Floats], prior: Floats, share: float) -> list[Floats]:
    return [share * table + (1 - share) * prior for table in tables]


def is_sorted_by_label(examples: Examples) -> bool:
    """No state ever comes back, and nothing says that the rows are in order of time."""
    changes = int(np.count_nonzero(np.diff(examples.states[examples.labelled])))
    return 0 < changes < examples.size and all(each.ends is None for each in examples.sequences)


def choose_share(
    held_out: HeldOut, choice: Choice, moved: MoveCounts
) -> tuple[float, dict[float, float]]:
    """The most of T that does no harm, unless less is clearly better; and each share's loss."""
    examples = held_out.examples
    logs = np.zeros((examples.size, len(examples.states)))
    for name, recipe in choice.recipes.items():
        if weight := choice.weights[name]:
            logs += weight * held_out.logs(name, recipe, np.arange(len(examples.states)))
    evidence = [
        Evidence(np.pad(own, ((0, 0), (0, 1))), np.arange(own.shape[1]))
        for own in np.split(logs, examples.starts[1:], axis=1)
    ]
    blocks = np.split(examples.blocks, examples.starts[1:])
    tables = [moved.tables(without_block=block) for block in range(BLOCKS)]

    start, steps = Belief(examples.prior), examples.labelled
    losses = {}
    for share in SHARES:
        by_block = [moved.moves(blend(each, examples.prior, share)) for each in tables]
        moves = map(_spliced, zip(*by_block, strict=True), blocks)
        runs = zip(moves, evidence, strict=True)
        beliefs = np.concatenate([sequence.filtered(start, *run) for run in runs])
        own = -numerics.log(beliefs[steps, examples.states[steps]])
        losses[share] = held_out.by_block(own, steps)

    chosen, *others = [share for share in SHARES if no_worse(losses[share], losses[0.0])]
    for share in others:
        if clearly_better(losses[share], losses[chosen]):
            chosen = share
    return chosen, {share: each.sum() / len(steps) for share, each in losses.items()}


def _spliced(by_block: tuple[Moves, ...], blocks: Ints) -> Moves:
    """Enter each step by the T that was counted without its block."""
    first = by_block[0]
    index = blocks * len(first.transitions) + (0 if first.index is None else first.index)
    return Moves([move for each in by_block for move in each.transitions], index)
