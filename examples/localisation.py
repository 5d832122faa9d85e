"""Markov localisation from the general parts: python examples/localisation.py FOLDER

Writes a model of the floor plan into FOLDER, drives a simulated robot that does not know where
it starts, carries it elsewhere half way, and draws the belief in FOLDER/localisation.png.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse

import bayes_filter

PLAN = """
#####################################
#........#........#........#........#
#........#........#........#........#
#........#........#........#...##...#
#........#........#........#...##...#
#........#........#........#........#
####..#######..#######..#######..####
#...................................#
#...................................#
######..##############..#############
#............#.............#........#
#............#......................#
#....###.....#......................#
#............#.............#........#
#####################################
"""
FREE = np.array([[mark == "." for mark in line] for line in PLAN.split()])
CELLS = np.argwhere(FREE)  # a state for each, and one more for being carried
STATE = FREE.cumsum().reshape(FREE.shape) - 1
WAYS = {"north": (-1, 0), "east": (0, 1), "south": (1, 0), "west": (0, -1)}
REACH, SLIP, CARRIED = 4, 0.1, 1e-4


def ahead(way):
    """The state that each cell leads to. A wall leaves it where it is."""
    there = tuple((CELLS + WAYS[way]).T)
    return np.where(FREE[there], STATE[there], range(len(CELLS)))


def transition(way):
    count = len(CELLS)
    drive = sparse.csr_matrix(
        (np.full(count, 1 - SLIP), (range(count), ahead(way))), (count, count)
    )
    drive += SLIP * sparse.identity(count)
    # Going through one extra state lets any cell lead to any other, and keeps T sparse.
    lifted, put_down = np.full((count, 1), CARRIED), np.full((1, count), 1 / count)
    return sparse.bmat([[(1 - CARRIED) * drive, lifted], [put_down, None]], "csr")


def ranger(way):
    """P(it reads this many free cells | state): right four times in five, or else anything."""
    at, distance = np.arange(len(CELLS)), np.zeros(len(CELLS), int)
    for _ in range(REACH):
        distance += ahead(way)[at] != at
        at = ahead(way)[at]
    anything = np.full(REACH + 1, 1 / (REACH + 1))
    return np.vstack([0.75 * np.eye(REACH + 1)[distance] + 0.25 * anything, anything])


def write_model(folder):
    lines = [f"states: {len(CELLS) + 1}", "transition: identity", "actions:", "  transition:"]
    for way in WAYS:
        sparse.save_npz(folder / f"{way}.npz", transition(way))
        lines.append(f"    {way}: {way}.npz")
    np.savez(folder / "rangers.npz", **{way: ranger(way) for way in WAYS})
    lines.append("sensors:")
    lines += [f"  {way}: {{values: {REACH + 1}, likelihood: 'rangers.npz:{way}'}}" for way in WAYS]
    (folder / "localisation.yaml").write_text("\n".join(lines) + "\n")
    return folder / "localisation.yaml"


def drive(model, random):
    """Yield the robot's true state and its belief, after each step."""
    live = bayes_filter.Filter(model)
    routes = {
        (2, 12): "east " * 2 + "south " * 7 + "east " * 11,
        (11, 2): "east " * 5 + "north " * 5 + "west " * 4 + "north " * 6,
    }
    for start, route in routes.items():
        state = STATE[start]
        for way in route.split():
            state = state if random.random() < SLIP else ahead(way)[state]
            seen = {each: random.choice(REACH + 1, p=ranger(each)[state]) for each in WAYS}
            yield state, live.step({"action": way, **seen})


def draw(steps, path):
    figure = Figure(figsize=(10, 4.9), dpi=100, layout="constrained")
    moments = {0: "lost", 19: "found", 20: "carried elsewhere", 39: "found again"}
    for panel, (step, title) in zip(figure.subplots(2, 2).flat, moments.items(), strict=True):
        state, belief = steps[step]
        grid = np.full(FREE.shape, np.nan)
        grid[FREE] = np.sqrt(belief[:-1] / belief.max())
        panel.imshow(grid, cmap="Blues", vmin=0, vmax=1)
        panel.plot(*CELLS[state][::-1], "o", markersize=13, fillstyle="none", color="tab:red")
        title = f"step {step + 1}, {title}: P(true cell, ringed) = {belief[state]:.2f}"
        panel.set(facecolor="#555", xticks=[], yticks=[])
        panel.set_title(title, fontsize=10)
        print(title)
    figure.savefig(path)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    model = bayes_filter.load(write_model(folder))
    draw(list(drive(model, np.random.default_rng(1))), folder / "localisation.png")
