import argparse
import importlib
import os
import subprocess
import sys
from pathlib import Path

GROUPS = [
    "node",
    "holdups",
    "big_messages",
    "signals",
    "clouds",
    "steps",
    "sequences",
    "long_sequences",
    "learning",
    "clusters",
    "classify",
    "processes",
    "bags",
    "large",
    "objects",
    "shapes",
    "localization",
    "changed_worlds",
]
ON_REQUEST = ["endurance"]  # takes over ten minutes


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("groups", nargs="*", help=f"of: {' '.join(GROUPS + ON_REQUEST)}")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - {*GROUPS, *ON_REQUEST}:
        parser.error(f"no such group: {', '.join(unknown)}")
    for group in arguments.groups or GROUPS:
        if arguments.here:
            importlib.import_module(f"benchmarks.{group}").run()
            continue
        # A process each, so that one group's threads and memory do not weigh on the next.
        print(f"\n## {group}", flush=True)
        isolate = Path(__file__).parents[1] / "scripts" / "isolate"
        command = [isolate, sys.executable, "-m", "benchmarks", "--here", group]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONUNBUFFERED": "1"})


if __name__ == "__main__":
    main()
