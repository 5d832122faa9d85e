"""How to get the desk tools: the libraries for bags, tables, plots and learning.

pip must never be run on ROS's own Python: it brings a newer numpy, which breaks apt's scipy and
with it the node. So every message that asks for a library gives the advice here.
"""

# By path, since the package is not on PyPI. The command is given in full, since a sourced
# workspace has a `bayes-filter` of its own, which comes first on PATH.
ADVICE = (
    "install the desk tools apart from ROS, with 'pipx install .' in a clone of bayes_filter, "
    "and run ~/.local/bin/bayes-filter"
)


def needs(library: str, what: str = "this") -> str:
    """Say that `what` needs a library that is missing or too old, and how to get it."""
    return f"{what} needs {library}; {ADVICE}"
