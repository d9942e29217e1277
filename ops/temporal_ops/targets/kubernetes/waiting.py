"""Waits for workloads, and says why a pod will not come up."""

import time
from collections.abc import Callable, Iterable, Mapping

from temporal_ops import terminal
from temporal_ops.adapters.command import last_lines
from temporal_ops.adapters.kube import Kube, Object, is_leaving, is_ready, name_of
from temporal_ops.errors import OpsError, Refused

DEADLINE_SECONDS = 900
# A registry can hiccup, and a pod of the rollout that is being undone lingers for a moment.
_PATIENCE_SECONDS = 30
_CRASHES_TOLERATED = 3
_HOPELESS = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError"}


def _containers(pod: Object) -> list[Object]:
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def describe(pod: Object) -> str:
    """Why the pod is not ready, in its own last words where it has any."""
    for container in _containers(pod):
        waiting = container["state"].get("waiting", {})
        ended = container["state"].get("terminated") or container.get("lastState", {}).get("terminated", {})
        if ended.get("exitCode") and not container["ready"]:
            last_words = last_lines(ended.get("message", ended["reason"]))
            return f"{container['name']} ended with code {ended['exitCode']}\n{last_words}"
        if "message" in waiting:
            return f"{waiting['reason']}: {waiting['message']}"
    unmet = [each for each in pod["status"].get("conditions", []) if each["status"] != "True" and "message" in each]
    return str(unmet[0]["message"] if unmet else pod["status"]["phase"])


def refusal(pod: Object) -> str | None:
    """What one of the toolkit's commands said, if it ended by refusing."""
    for container in _containers(pod):
        ended = container["state"].get("terminated", {})
        if ended.get("exitCode") == Refused.exit_code and (message := ended.get("message", "")).startswith("error: "):
            return str(message.removeprefix("error: ").strip())
    return None


def is_working(pod: Object) -> bool:
    """Whether a Job's pod has begun and not ended. In its init containers it is still Pending."""
    begun = any("waiting" not in container["state"] for container in _containers(pod))
    return begun and pod["status"]["phase"] in ("Pending", "Running") and not is_stuck(pod)


def is_stuck(pod: Object) -> bool:
    return not (is_ready(pod) or is_leaving(pod)) and any(
        container["state"].get("waiting", {}).get("reason") in _HOPELESS
        or (container["restartCount"] > _CRASHES_TOLERATED and not container["ready"])
        for container in _containers(pod)
    )


def _has_no_node(pod: Object) -> bool:
    return any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", []))


def report(pods: Iterable[Object]) -> str:
    unwell = [pod for pod in pods if not is_ready(pod) and pod["status"]["phase"] != "Succeeded"]
    return "".join(f"\npod {name_of(pod)}: {describe(pod)}" for pod in unwell)


def until(
    kube: Kube,
    goal: str,
    labels: Mapping[str, str],
    reached: Callable[[list[Object]], bool],
    seconds: float = DEADLINE_SECONDS,
) -> None:
    """Poll the pods with `labels` until `reached` accepts them. Gives up early on a pod that cannot start."""
    began = last_hopeful = time.monotonic()
    told = False
    while not reached(pods := kube.find("Pod", labels)):
        now = time.monotonic()
        if not any(map(is_stuck, pods)):
            last_hopeful = now
        if now - began > seconds or now - last_hopeful > _PATIENCE_SECONDS:
            hint = f"\nSee `kubectl --namespace {kube.namespace} get events`."
            raise OpsError(f"gave up waiting for {goal}{report(pods)}{hint}")
        # An autoscaler may yet add a node, so this is no reason to give up.
        if not told and now - began > _PATIENCE_SECONDS and (homeless := list(filter(_has_no_node, pods))):
            terminal.note(f"Kubernetes has no node or no volume for a pod yet:{report(homeless[:1])}")
            told = True
        time.sleep(1)


def is_settled(workload: Object) -> bool:
    """Whether a Deployment or StatefulSet runs exactly what its spec says."""
    status = workload.get("status", {})
    counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")}
    current = status.get("observedGeneration") == workload["metadata"]["generation"]
    return current and counts == {workload["spec"]["replicas"]} and not workload["spec"].get("paused")


def settled(kube: Kube, kind: str, name: str) -> None:
    """Also waits for the old pods to finish draining."""
    workload = kube.get(kind, name)
    assert workload, "callers name workloads that they have just seen"

    def reached(pods: list[Object]) -> bool:
        latest = kube.get(kind, name)
        return latest is not None and is_settled(latest) and not any(map(is_leaving, pods))

    seconds = DEADLINE_SECONDS + 120 * workload["spec"]["replicas"]
    until(kube, f"{name} to settle", workload["spec"]["selector"]["matchLabels"], reached, seconds)
