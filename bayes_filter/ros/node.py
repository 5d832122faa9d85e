"""The node: its parameters and its lifecycle."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from bayes_filter.errors import BayesFilterError, DataError, ModelError, quote
from bayes_filter.model.model import Model
from bayes_filter.modelfile import loading
from bayes_filter.ros.diagnostics import Diagnostics
from bayes_filter.ros.inputs import Topic, plan_topics
from bayes_filter.ros.outputs import Outputs
from bayes_filter.ros.running import RunningFilter
from bayes_filter.ros.services import offer_services
from bayes_filter.steps import MAX_DELAY
from bayes_filter.tracking.tracker import Tracker

PARAMETERS: dict[str, tuple[Any, str]] = {
    "model": ("", "The model file: a path or a package:// URL. Set it to swap the model."),
    "classifier": ("", "Another model for ~/classify. Default: the same."),
    "autostart": (True, "Whether to configure and activate at once."),
    "max_delay": (MAX_DELAY, "Seconds by which a reading may be late or early."),
    "frame_id": ("", "The frame_id of the published headers."),
}


class Loaded(NamedTuple):
    model: Model
    topics: list[Topic]


class BayesFilterNode(LifecycleNode):
    """Passes its keyword arguments on to rclpy. Raises `ModelError` if it cannot start.

    All its callbacks are in one mutually exclusive group, so any executor may spin it.
    """

    def __init__(self, node_name: str = "bayes_filter", **options: Any) -> None:
        super().__init__(node_name, **options)
        self._model: Model | None = None
        self._classifier: Model | None = None
        self._filter: RunningFilter | None = None
        self._is_active = False
        self._failure: Exception | None = None
        self._outputs, self._diagnostics = Outputs(self), Diagnostics(self)
        offer_services(self)
        # rclpy lets a request for an invalid transition kill the process.
        if change := getattr(self, "_service_change_state", None):
            change.callback = partial(_refusing_invalid, change.callback)
        try:
            self._declare_parameters()
            if self._value("autostart"):
                self.trigger_configure()
                if self._failure:
                    raise self._failure
                self.trigger_activate()
        except BaseException:
            self.destroy_node()
            raise

    def _active_model(self) -> Model:
        if not (self._is_active and self._model):
            raise DataError("the node is not active")
        return self._model

    @property
    def tracker(self) -> Tracker:
        self._active_model().dynamics  # noqa: B018  # explains that a classifier has no belief
        assert self._filter
        return self._filter.tracker

    @property
    def classifier(self) -> Model:
        model = self._active_model()
        return self._classifier or model

    @property
    def frame_id(self) -> str:
        return str(self._value("frame_id"))

    def announce(self) -> None:
        """Publish the belief as it stands."""
        self._outputs.publish(self.tracker.stamp)

    def on_configure(self, _: Any) -> Any:
        self._failure = None
        try:
            self._classifier = self._load_classifier(self._value("classifier"))
            self._install(self._load(self._value("model")), self._value("max_delay"), self.frame_id)
        except Exception as error:  # rclpy would swallow it
            self._failure = error
            self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _: Any) -> Any:
        self._is_active = True
        if self._filter:
            self._filter.start()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: Any) -> Any:
        self._is_active = False
        if self._filter:
            self._filter.stop()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self.on_deactivate(state)
        self._outputs.close()
        self._model = self._classifier = self._filter = None
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self.on_cleanup(None)
        super().destroy_node()

    def _declare_parameters(self) -> None:
        for name, (default, description) in PARAMETERS.items():
            if not self.has_parameter(name):
                # Typed by `_check`, so that `max_delay:=5` need not be written 5.0.
                descriptor = ParameterDescriptor(description=description, dynamic_typing=True)
                self.declare_parameter(name, default, descriptor)
            _check(name, self._value(name))
        self.add_on_set_parameters_callback(self._on_parameters)

    def _value(self, name: str) -> Any:
        return self.get_parameter(name).value

    def _on_parameters(self, parameters: list[Any]) -> Any:
        changes = {each.name: each.value for each in parameters if each.name in PARAMETERS}
        try:
            for name, value in changes.items():
                _check(name, value)
            if self._model:
                self._apply(changes)
        except BayesFilterError as error:
            self.get_logger().error(f"refused: {error}")
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _apply(self, changes: dict[str, Any]) -> None:
        """Load all that can fail before changing anything."""
        loaded = self._load(changes["model"]) if "model" in changes else None
        if "classifier" in changes:
            self._classifier = self._load_classifier(changes["classifier"])
        max_delay = changes.get("max_delay", self._value("max_delay"))
        frame_id = changes.get("frame_id", self.frame_id)
        if loaded:
            self._install(loaded, max_delay, frame_id)
        elif self._filter:
            self._filter.tracker.max_delay = round(max_delay * 1e9)
            self._outputs.serve(self._filter.tracker, frame_id)

    def _load(self, path: str) -> Loaded:
        if not path:
            raise ModelError(
                "no model: set the 'model' parameter to a model file. In a parameter file, the "
                f"node's name must be {self.get_fully_qualified_name()} or /**"
            )
        root = loading.read(path)
        model = loading.build(root)
        filters = model.transition is not None
        return Loaded(model, plan_topics(self, model.inputs, root) if filters else [])

    @staticmethod
    def _load_classifier(path: str) -> Model | None:
        return loading.load(path) if path else None

    def _install(self, loaded: Loaded, max_delay: float, frame_id: str) -> None:
        if self._filter:
            self._filter.stop()
        self._model, self._filter = loaded.model, None
        if loaded.model.transition is None:
            self._outputs.close()
            self.get_logger().info("the model has no transition, so only ~/classify is served")
            return
        if not loaded.topics:
            self.get_logger().warning("no sensor of the model has a topic, so nothing is heard")
        self._filter = RunningFilter(self, *loaded, self._outputs, self._diagnostics, max_delay)
        self._outputs.serve(self._filter.tracker, frame_id)
        if self._is_active:
            self._filter.start()
        topics = ", ".join(self.resolve_topic_name(topic.name) for topic in loaded.topics)
        self.get_logger().info(
            f"{len(loaded.model.states):,} states, reading {topics or 'nothing'}"
        )


def _check(name: str, value: Any) -> None:
    if name == "max_delay":
        if type(value) not in (int, float) or not 0 <= value <= 1e9:
            raise DataError(f"max_delay must be from 0 to 1e9 seconds, not {quote(value)}")
    elif not isinstance(value, kind := type(PARAMETERS[name][0])):
        raise DataError(f"the parameter {name!r} must be a {kind.__name__}, not {quote(value)}")


def _refusing_invalid(change_state: Any, request: Any, response: Any) -> Any:
    try:
        return change_state(request, response)
    except _rclpy.RCLError:
        response.success = False
        return response
