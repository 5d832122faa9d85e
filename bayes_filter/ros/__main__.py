"""The executables: `bayes_filter_node`, and any other that is one node."""

import sys

from bayes_filter import ros
from bayes_filter.errors import BayesFilterError


def main(executable: str = "bayes_filter_node", node: str = "BayesFilterNode") -> int:
    try:
        make_node = getattr(ros, node)
        from bayes_filter.ros.common.executor import run
    except ImportError as error:
        print(
            f"{executable} needs ROS 2 ({error}). Build this package with colcon and source "
            "the workspace, or use scripts/run in a clone. The bayes-filter command needs no ROS.",
            file=sys.stderr,
        )
        return 2
    except KeyboardInterrupt:
        return 0
    try:
        run(make_node)
    except BayesFilterError as error:
        print(f"{executable}: error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
