"""Tells the temporal-ops command how a play is going."""

import json

from ansible.executor.task_result import CallbackTaskResult
from ansible.playbook.play import Play

from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: events
type: stdout
short_description: One JSON object a line, for the temporal-ops command
description:
  - Prints the plays that have work to do, failures, and the messages of tasks tagged C(report).
  - A failure of a task tagged C(guard) is marked as a refusal.
author: temporal-ops
"""


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "temporal_ops.hosts.events"

    def v2_playbook_on_play_start(self, play: Play) -> None:
        self._play = play
        self._announced = False

    def v2_runner_on_start(self, host: object, task: object) -> None:
        if not self._announced:
            self._announced = True
            self._emit(event="play", message=self._play.get_name() + (f": {host}" if self._play.serial else ""))

    def v2_runner_on_ok(self, result: CallbackTaskResult) -> None:
        if "report" in result.task.tags:
            self._emit(event="report", message=result.result["msg"])

    def v2_runner_on_failed(self, result: CallbackTaskResult, ignore_errors: bool = False) -> None:
        if not ignore_errors:
            self._fault("refused" if "guard" in result.task.tags else "failed", result)

    def v2_runner_on_unreachable(self, result: CallbackTaskResult) -> None:
        self._fault("unreachable", result)

    def _fault(self, event: str, result: CallbackTaskResult) -> None:
        outcomes = [item for item in result.result.get("results", []) if item.get("failed")] or [result.result]
        said = [
            each.get("stderr") or each.get("stdout") or each.get("msg") or each.get("censored") for each in outcomes
        ]
        self._emit(event=event, host=result.host.name, task=result.task.name, message="\n".join(map(str, said)))

    def _emit(self, **fields: object) -> None:
        self._display.display(json.dumps(fields), screen_only=True)
