"""The rows of `sequences` again, for long ones."""

from benchmarks.sequences import time_sizes

STEPS = {2: 1_000_000, 4: 200_000, 8: 100_000, 16: 30_000, 32: 20_000, 128: 3_000}


def run():
    time_sizes([(2, 50_000), *STEPS.items()])
