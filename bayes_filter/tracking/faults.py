"""What is wrong with each part of a node: shown while it lasts, and logged once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

OK, WARN, ERROR = 0, 1, 2
CLOCK = "\0clock"  # no sensor can have this name
PASSING = 5.0  # seconds for which a passing fault stays in the report

_EPISODE = 30.0  # a fault that comes back within this many seconds is not logged again

Log = Callable[[int, str], None]  # takes a level and a line


class Status(NamedTuple):
    name: str
    level: int
    message: str
    values: dict[str, str]


class _Fault(NamedTuple):
    level: int
    message: str
    seen: float
    until: float


class Faults:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._faults: dict[str, dict[str, _Fault]] = defaultdict(dict)
        self.uptime = 0.0  # seconds, on a clock that never stops

    def flag(self, name: str, kind: str, level: int, message: str, lasting: float = 0.0) -> None:
        """Note a fault of the part `name`. It takes the place of that part's last of its kind."""
        earlier = self._faults[name].get(kind)
        if earlier is None or self.uptime - earlier.seen > _EPISODE:
            self._log(level, f"{name.lstrip(CLOCK[0])}: {message}")
        self._faults[name][kind] = _Fault(level, message, self.uptime, self.uptime + lasting)

    def flag_all(
        self, names: Sequence[str], kind: str, level: int, message: str, lasting: float
    ) -> None:
        """Note a fault that several parts share. It is logged under the first."""
        self.flag(names[0], kind, level, message, lasting)
        for name in names[1:]:
            self._faults[name][kind] = self._faults[names[0]][kind]

    def withdraw(self, name: str, *kinds: str) -> None:
        own = self._faults[name]
        for kind in own.keys() & kinds:
            own[kind] = own[kind]._replace(until=-1.0)

    def status(self, name: str, values: dict[str, str]) -> Status:
        faults = [fault for fault in self._faults[name].values() if fault.until >= self.uptime]
        faults.sort(key=lambda fault: -fault.level)
        message = "; ".join(fault.message for fault in faults) or "OK"
        return Status(name.lstrip(CLOCK[0]), faults[0].level if faults else OK, message, values)
