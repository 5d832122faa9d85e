"""The node: its lifecycle, and changes of its model and parameters."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from bayes_filter.errors import BayesFilterError, DataError
from bayes_filter.model.model import Model
from bayes_filter.model.spec import Decision
from bayes_filter.ros import compat
from bayes_filter.ros.common.diagnostics import Diagnostics
from bayes_filter.ros.common.parameters import declare
from bayes_filter.ros.common.worker import Worker
from bayes_filter.ros.filter import parameters
from bayes_filter.ros.filter.loading import LoadedModel, load_classifier, load_model
from bayes_filter.ros.filter.outputs import Outputs
from bayes_filter.ros.filter.running import RunningFilter
from bayes_filter.ros.filter.services import Deferred, Services, allow_deferring


class BayesFilterNode(LifecycleNode):
    """Passes its keyword arguments on to rclpy. Raises `ModelError` if it cannot start.

    All its callbacks are in one mutually exclusive group, so any executor may spin it.
    """

    def __init__(self, node_name: str = "bayes_filter", **options: Any) -> None:
        super().__init__(node_name, **options)
        self._model: Model | None = None
        self._classifier: Model | None = None
        self._filter: RunningFilter | None = None
        self._latched: frozenset[str] = frozenset()  # as of the last filter that was replaced
        self._is_active = self._is_declaring = False
        self._failure: Exception | None = None
        self._load: Callable[[str, str], Any] = self._load_now
        self._outputs, self._diagnostics = Outputs(self), Diagnostics(self)
        self._worker = Worker(self)
        compat.refuse_invalid_transitions(self)
        for service in compat.wrap_services(self, "set_parameters", self._load_then_set):
            allow_deferring(service, self._worker)
        Services(self._active_filter, self._active_classifier).offer(self, self._worker)
        try:
            for name, (default, description) in parameters.PARAMETERS.items():
                parameters.check(name, declare(self, name, default, description))
            self.add_on_set_parameters_callback(self._on_parameters)
            if self._value("autostart"):
                self.trigger_configure()
                if self._failure:
                    raise self._failure
                self.trigger_activate()
        except BaseException:
            self.destroy_node()
            raise

    def fail_safe(self) -> None:
        """Give each decision's `when_stale` answer, as the node is about to stop."""
        self._outputs.fail_safe(wait=True)

    def on_configure(self, _: LifecycleState | None) -> TransitionCallbackReturn:
        self._failure = None
        try:
            self._apply({name: self._value(name) for name in ("classifier", "model")})
        except Exception as error:  # rclpy would swallow it
            self._failure = error
            self.get_logger().error(str(error))
            self.on_shutdown(None)
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _: LifecycleState | None) -> TransitionCallbackReturn:
        self._is_active = True
        if self._filter:
            self._filter.start()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: LifecycleState | None) -> TransitionCallbackReturn:
        self._is_active = False
        if self._filter:
            self._filter.stop()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        if self._filter:
            self._filter.open_latches()
        self._latched = frozenset()
        return self.on_shutdown(state)

    def on_shutdown(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        self._outputs.close()
        self._model = self._classifier = self._filter = None
        parameters.undeclare_thresholds(self)
        return TransitionCallbackReturn.SUCCESS

    on_error = on_shutdown

    def destroy_node(self) -> None:
        self.on_shutdown(None)
        self._worker.close()
        super().destroy_node()

    def _active_model(self) -> Model:
        if not (self._is_active and self._model):
            raise DataError("the node is not active")
        return self._model

    def _active_filter(self) -> RunningFilter:
        self._active_model().dynamics  # noqa: B018  # for a classifier, this raises and says why
        assert self._filter
        return self._filter

    def _active_classifier(self) -> Model:
        model = self._active_model()
        return self._classifier or model

    def _value(self, name: str) -> Any:
        return self.get_parameter(name).value

    def _load_now(self, name: str, path: str) -> Any:
        return load_model(self, path) if name == "model" else load_classifier(path)

    def _load_then_set(
        self, set_parameters: Callable[[Any, Any], Any], request: Any, response: Any
    ) -> Any:
        """Serve a request to set parameters. Its files are loaded on another thread first."""
        set_all = partial(parameters.set_thresholds_last, set_parameters, request, response)
        files = {
            (each.name, each.value.string_value)
            for each in request.parameters
            if each.name in ("model", "classifier")
        }
        if not (files and self._model):
            return set_all()

        def finish(loaded: Future[dict[tuple[str, str], Any]]) -> Any:
            self._load = lambda *file: loaded.result()[file]
            try:
                return set_all()
            finally:
                self._load = self._load_now

        return Deferred(lambda: {file: self._load_now(*file) for file in files}, finish)

    def _on_parameters(self, changed: list[Parameter]) -> SetParametersResult:
        changes = {each.name: each.value for each in changed}
        try:
            for name, value in changes.items():
                parameters.check(name, value)
            if self._model and not self._is_declaring:
                self._apply(changes)
        except BayesFilterError as error:
            self.get_logger().error(f"refused: {error}")
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _apply(self, changes: dict[str, Any]) -> None:
        """Put these parameter values to use. If one is refused, nothing has changed."""
        values = {name: self._value(name) for name in parameters.PARAMETERS} | changes
        loaded = self._load("model", changes["model"]) if "model" in changes else None
        classifier = self._classifier
        if "classifier" in changes:
            classifier = self._load("classifier", changes["classifier"])
        in_use = self._filter.tracker.decisions if self._filter else {}
        decisions = parameters.with_thresholds(
            loaded.model.decisions if loaded else in_use, changes
        )
        if loaded:
            decisions = self._declare_thresholds(decisions)

        self._classifier = classifier
        if loaded:
            self._install(loaded, values)
            self.get_logger().info(loaded.summary)
            for risk in loaded.risks:
                self.get_logger().warning(risk)
        elif self._filter:
            self._outputs.serve(self._filter.tracker, values["frame_id"])
            if "state_file" in changes:
                self._filter.set_state_file(values["state_file"], restore=False)
        if self._filter:
            self._filter.tracker.max_delay = round(values["max_delay"] * 1e9)
            self._filter.tracker.tune(decisions)

    def _declare_thresholds(self, decisions: dict[str, Decision]) -> dict[str, Decision]:
        """Thresholds that the node was started with overrule the first model's, and no other's."""
        self._is_declaring = True  # declaring calls `_on_parameters`, which must not apply it
        try:
            values = parameters.declare_thresholds(self, decisions, afresh=bool(self._model))
        finally:
            self._is_declaring = False
        return parameters.with_thresholds(decisions, values)

    def _install(self, loaded: LoadedModel, values: dict[str, Any]) -> None:
        old, self._model, self._filter = self._filter, loaded.model, None
        if old:
            self._latched = old.tracker.latched
        if not loaded.is_stepped:
            if old:
                old.stop()
            self._outputs.close()
            return
        self._filter = RunningFilter(self, loaded, self._outputs, self._diagnostics)
        self._outputs.serve(self._filter.tracker, values["frame_id"])
        if self._latched and not old:
            self._filter.tracker.set_latches(self._latched)
        self._filter.set_state_file(values["state_file"], restore=not old)
        if old:
            self._filter.take_over(old)
        elif self._is_active:
            self._filter.start()
