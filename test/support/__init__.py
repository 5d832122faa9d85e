"""What the tests share."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / "config"
DATA = ROOT.parent / "shared" / "data"
BAGS = DATA / "bags"

needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the public data is not in ../shared/data"
)
