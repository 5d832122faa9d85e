"""The `bayes-filter` command. Exits 0 on success, 1 on a missed threshold, 2 on bad input."""

import argparse
import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bayes_filter import optional_dependencies
from bayes_filter.cli import check, evaluate, extract, fit, inspect, localize, replay, simulate
from bayes_filter.cli.arguments import protect_inputs
from bayes_filter.errors import BayesFilterError
from bayes_filter.inference.acceleration import sparing_small_work

_MANIFEST = Path(__file__).resolve().parents[2] / "package.xml"
_AGAIN = 0.2  # seconds


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="bayes-filter",
        description="Check, replay and learn models of discrete state. Needs no ROS.",
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in inspect, extract, check, replay, fit, evaluate, simulate, localize:
        module.add_commands(commands)
    arguments = parser.parse_args(argv)

    if argv is None:  # the process is ours
        # Looking for garbage among the libraries, as they load and at exit, takes half a second.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        with interruptible(), warnings.catch_warnings(), sparing_small_work():
            warnings.simplefilter("always", UserWarning)
            warnings.simplefilter("ignore", DeprecationWarning)  # one library's word to another
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            protect_inputs(arguments)
            status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except BayesFilterError as error:
        _say(f"error: {error}")
    except BrokenPipeError:
        _discard_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        _say(f"error: {error.filename or 'standard output'}: {error.strerror or error}")
        if not error.filename:
            _discard_output()
    except MemoryError:
        _say("error: out of memory; take a part of the data with --rows")
    except ModuleNotFoundError as error:
        _say(f"error: {optional_dependencies.needs(str(error.name))}")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 2


@contextmanager
def interruptible() -> Iterator[None]:
    """Some libraries swallow any exception as they load, so it is raised until it gets out."""
    repeats: list[threading.Timer] = []

    def interrupt(number: int, _: object) -> None:
        if isinstance(sys.exc_info()[1], KeyboardInterrupt):  # it is on its way, and tidying up
            return
        repeats.append(threading.Timer(_AGAIN, signal.raise_signal, [number]))
        repeats[-1].start()
        raise KeyboardInterrupt

    # A shell has its background jobs ignore Ctrl-C.
    heeded = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    usual = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        for repeat in repeats:
            repeat.cancel()
            repeat.join()
        for number, handler in usual.items():
            signal.signal(number, handler)


class _ShowVersion(argparse.Action):
    """Unlike argparse's own, it looks the version up only when asked, since that is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version
        from xml.etree import ElementTree

        # A clone has the manifest. pip and colcon both copy its version into what they install.
        in_clone = _MANIFEST.exists() and ElementTree.parse(_MANIFEST).findtext("version")
        print(parser.prog, in_clone or version("bayes_filter"))
        parser.exit()


def _say(text: str) -> None:
    print(f"bayes-filter: {text}", file=sys.stderr)


def _discard_output() -> None:
    """Or Python would try to flush it again at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
