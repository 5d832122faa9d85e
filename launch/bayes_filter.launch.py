"""Run one bayes_filter node. Include this as often as you need filters."""

from bayes_filter.ros.launching import Parameter, node_launch

PARAMETERS = {
    "model": Parameter(str, "A path or a package:// URL. Needed unless params_file sets it."),
    "classifier": Parameter(str, "Another model for ~/classify."),
    "autostart": Parameter(bool, "false to wait for a lifecycle manager."),
    "state_file": Parameter(str, "Where to keep the belief, so that it survives a restart."),
}


def generate_launch_description():
    return node_launch("bayes_filter_node", "bayes_filter", PARAMETERS)
