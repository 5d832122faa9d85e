"""`--version`, which is the one in package.xml."""

import argparse
from pathlib import Path

_MANIFEST = Path(__file__).resolve().parents[2] / "package.xml"


class ShowVersion(argparse.Action):
    """Unlike argparse's own, it looks the version up only when asked, since that is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version
        from xml.etree import ElementTree

        # A clone has the manifest. pip and colcon both copy its version into what they install.
        in_clone = _MANIFEST.exists() and ElementTree.parse(_MANIFEST).findtext("version")
        print(parser.prog, in_clone or version("bayes_filter"))
        parser.exit()
