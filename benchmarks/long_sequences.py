"""The rows of `sequences` again, for long ones."""

from benchmarks.sequences import time_sizes

STEPS = {2: 1_000_000, 4: 500_000, 8: 200_000, 16: 100_000, 32: 50_000, 128: 5_000}


def run():
    time_sizes([(2, 50_000), (8, 20_000), *STEPS.items()])
