"""Keep the node's belief in its `state_file`, and go on from there after a restart."""

import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from threading import Thread

from bayes_filter.errors import DataError
from bayes_filter.inference.belief import Belief
from bayes_filter.online import state_file
from bayes_filter.online.health import CLOCK, WARN
from bayes_filter.online.tracker import Tracker

_INTERVAL = 1.0  # seconds between writes, at least


class Checkpoint:
    """Writes on a thread of its own, so that a slow disk holds up nothing."""

    def __init__(self, path: Path, tracker: Tracker, fingerprint: str) -> None:
        self._path, self._tracker, self._fingerprint = path, tracker, fingerprint
        self._writer: Thread | None = None
        self._written: Belief | None = None
        self._written_at = time.monotonic()
        self._failure: OSError | None = None

    def restore(self, warn: Callable[[str], None]) -> None:
        """Go on from the file, if there is one."""
        if not self._path.is_file():
            return
        try:
            self._tracker.restore(*state_file.read(self._path, self._fingerprint))
        except DataError as error:
            # Do not write over it: it may be another file of the user's, named by mistake.
            names = (Path(f"{self._path}.unused{number or ''}") for number in count())
            spare = next(name for name in names if not name.exists())
            warn(f"state_file: {error}; starting from the prior, and renaming it {spare}")
            try:
                self._path.replace(spare)
            except OSError as failure:
                self._failure = failure

    def poll(self) -> None:
        """Start to write, if it is time."""
        if self._failure:
            problem = f"cannot write the state_file {self._path}: {self._failure.strerror}"
            self._tracker.health.faults.flag(CLOCK, "state file", WARN, problem)
        is_due = time.monotonic() - self._written_at >= _INTERVAL
        if is_due and not (self._writer and self._writer.is_alive()):
            self._start_writing()

    def flush(self) -> None:
        """Write the belief as it stands, and wait until that is done."""
        if self._writer:
            self._writer.join()
        self._start_writing()
        if self._writer:
            self._writer.join()

    def _start_writing(self) -> None:
        if (belief := self._tracker.window.newest().belief) is not self._written:
            self._written_at = time.monotonic()
            self._writer = Thread(target=self._write, args=(belief, self._tracker.stamp))
            self._writer.start()

    def _write(self, belief: Belief, stamp: int) -> None:
        try:
            state_file.write(self._path, self._fingerprint, belief, stamp)
            self._written, self._failure = belief, None
        except OSError as error:
            self._failure = error
