"""The file in which the node keeps its belief and its latches, to go on after a restart."""

import hashlib
import os
import time
import zipfile
import zlib
from collections.abc import Callable
from itertools import count
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import numpy as np

from bayes_filter.errors import DataError
from bayes_filter.files import replacing
from bayes_filter.inference.belief import Belief
from bayes_filter.model.model import Model
from bayes_filter.names import Numbered
from bayes_filter.online.health import CLOCK, WARN
from bayes_filter.online.tracker import Tracker

_INTERVAL = 1.0  # seconds between writes, unless a latch has changed


class Saved(NamedTuple):
    states: str  # their fingerprint
    belief: Belief
    time: int  # that the belief stood for, in nanoseconds
    latched: frozenset[str]


def fingerprint(model: Model) -> str:
    """The same for models with the same states, and quick for millions that are only numbered."""
    axes = model.variables or {"": model.states}
    spelled = {n: len(own) if isinstance(own, Numbered) else list(own) for n, own in axes.items()}
    return hashlib.sha256(ascii(spelled).encode()).hexdigest()


def write(path: Path, saved: Saved) -> None:
    """Whole or not at all, even if the power fails."""
    latched = np.array(sorted(saved.latched), str)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(
            file, states=saved.states, logs=saved.belief.logs, time=saved.time, latched=latched
        )
        file.flush()
        os.fsync(file.fileno())


def read(path: Path) -> Saved:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            latched = frozenset(map(str, arrays.get("latched", ())))  # the first format has none
            belief = Belief.from_logs(arrays["logs"])
            return Saved(str(arrays["states"]), belief, int(arrays["time"]), latched)
    except (OSError, ValueError, TypeError, LookupError, EOFError, RuntimeError) as error:
        raise DataError(f"cannot read {path}: {error}") from error
    except (zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} is damaged, or is no state file: {error}") from error


class Checkpoint:
    """Keeps a tracker's state in a file, which another thread writes. `states` is a fingerprint."""

    def __init__(self, path: Path, tracker: Tracker, states: str) -> None:
        self._path, self._tracker, self._states = path, tracker, states
        self._writer: Thread | None = None
        self._written: Belief | None = None
        self._written_latches: frozenset[str] = frozenset()
        self._written_at = time.monotonic()
        self._failure: OSError | None = None

    def restore(self, warn: Callable[[str], object]) -> None:
        """Go on from the file, if there is one. Its latches hold whatever its states were."""
        if not self._path.is_file():
            return
        try:
            saved = read(self._path)
            self._tracker.set_latches(self._tracker.latched | saved.latched)
            if saved.states != self._states:
                raise DataError(f"{self._path} was saved for other states")
            self._tracker.restore(saved.belief, saved.time)
            self._written_latches = saved.latched
        except DataError as error:
            # Do not write over it: it may be another file of the user's, named by mistake.
            names = (Path(f"{self._path}.unused{number or ''}") for number in count())
            spare = next(name for name in names if not name.exists())
            warn(f"state_file: {error}; starting from the prior, and renaming it {spare}")
            try:
                self._path.replace(spare)
            except OSError as failure:
                self._failure = failure
            if self._tracker.latched:
                self.flush()

    def poll(self) -> None:
        """Start to write, if it is time."""
        if self._failure:
            problem = f"cannot write the state_file {self._path}: {self._failure.strerror}"
            self._tracker.health.faults.flag(CLOCK, "state file", WARN, problem)
        is_due = time.monotonic() - self._written_at >= _INTERVAL
        is_urgent = self._tracker.latched != self._written_latches
        if (is_due or is_urgent) and not (self._writer and self._writer.is_alive()):
            self._start_writing(self._tracker.latched)

    def flush(self, *, with_latches: bool = True) -> None:
        """Write the state as it stands, and wait until that is done."""
        if self._writer:
            self._writer.join()
        self._start_writing(self._tracker.latched if with_latches else frozenset())
        if self._writer:
            self._writer.join()

    def _start_writing(self, latched: frozenset[str]) -> None:
        tracker = self._tracker
        saved = Saved(self._states, tracker.history.catch_up().belief, tracker.stamp, latched)
        if saved.belief is not self._written or saved.latched != self._written_latches:
            self._written_at = time.monotonic()
            self._writer = Thread(target=self._write, args=(saved,))
            self._writer.start()

    def _write(self, saved: Saved) -> None:
        try:
            write(self._path, saved)
            self._written, self._written_latches, self._failure = saved.belief, saved.latched, None
        except OSError as error:
            self._failure = error
