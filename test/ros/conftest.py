import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
