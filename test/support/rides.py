"""A made-up robot on smooth and rough ground, which only a stretch of readings tells apart."""

import numpy as np


def ride(seed, rows=3000, spell=100, only=None):
    """`shake` has the same mean on both. The noise in `current` lasts for many steps."""
    random = np.random.default_rng(seed)
    rough = random.integers(2, size=rows // spell).repeat(spell)
    if only is not None:
        rough[:] = only
    lasting = np.convolve(random.normal(size=rows + 19), np.ones(20) / 20**0.5, "valid")
    level = np.convolve(random.normal(size=rows + 49), np.ones(50) / 50**0.5, "valid")
    return {
        "shake": 3 * level + np.where(rough, 1.5, 0.3) * random.normal(size=rows),
        "current": rough + lasting,
        "ground": np.array(["smooth", "rough"])[rough],
    }
