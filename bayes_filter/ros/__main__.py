"""The `bayes_filter_node` executable."""

import sys

from bayes_filter.errors import BayesFilterError


def main() -> int:
    try:
        from bayes_filter.ros.node import BayesFilterNode
        from bayes_filter.ros.spinning import run
    except ImportError as error:
        print(
            f"bayes_filter_node needs ROS 2 ({error}). Build this package with colcon and source "
            "the workspace, or use scripts/run in a clone. The bayes-filter command needs no ROS.",
            file=sys.stderr,
        )
        return 2
    except KeyboardInterrupt:
        return 0
    try:
        run(BayesFilterNode)
    except BayesFilterError as error:
        print(f"bayes_filter_node: error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
