import pytest

from bayes_filter.inference import acceleration


@pytest.fixture(params=["compiled", "plain"])
def either_way(request, monkeypatch):
    """Run a test with numba's loops, and again as where numba is absent."""
    if request.param == "compiled":
        pytest.importorskip("numba")
    else:
        monkeypatch.setattr(acceleration, "use_compiled", lambda *_: False)
