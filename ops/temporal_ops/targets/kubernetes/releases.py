"""Compares a Helm release with what is live, and installs it in a way that can be killed and run again."""

from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from temporal_ops.adapters.command import CommandFailed
from temporal_ops.adapters.helm import Manifest, Release, Values
from temporal_ops.adapters.kube import ApiError, Kube, Object, name_of
from temporal_ops.errors import OpsError, Refused
from temporal_ops.targets.kubernetes import waiting
from temporal_ops.targets.kubernetes.site import INSTANCE

_MANAGER = "helm"


def _latest_revision(kube: Kube, release: Release) -> Object | None:
    revisions = kube.find("Secret", {"owner": "helm", "name": release.name})
    return max(revisions, key=lambda each: int(each["metadata"]["labels"]["version"]), default=None)


def refuse_foreign(kube: Kube, release: Release) -> None:
    """Upgrading another chart's release would delete all of its objects."""
    if _latest_revision(kube, release) and not release.is_of_our_chart():
        raise Refused(
            f"the namespace {kube.namespace} already has a Helm release {release.name}, of another chart; "
            "choose another name or namespace"
        )


def differences(kube: Kube, release: Release, wanted: Manifest, ignored: Container[str] = ()) -> list[str]:
    """What installing would change, hand-made drift included. Refuses what Kubernetes would reject.

    `ignored` holds paths within objects.
    """
    revision = _latest_revision(kube, release)
    for version in sorted({each["apiVersion"] for each in wanted.values() if "/" in each["apiVersion"]}):
        if not kube.serves(version):
            raise Refused(f"this Kubernetes does not serve {version}; install its operator, or turn off what needs it")
    if revision is None:
        return [f"the release {release.name} is not installed"]
    status = revision["metadata"]["labels"]["status"]
    found = [] if status == "deployed" else [f"the release {release.name} is {status}"]
    found += [f"{key} is no longer wanted" for key in release.manifest() if key not in wanted]
    for key, each in wanted.items():
        live = kube.get(each["kind"], name_of(each), each["apiVersion"])
        if live is None:
            found.append(f"{key} is missing")
            continue
        changed = _changed_paths(_content(live, each), _content(_preview(kube, each), each))
        if paths := [path for path in changed if path not in ignored]:
            found.append(f"{key} differs in {', '.join(paths)}")
    return found


def _preview(kube: Kube, wanted: Object) -> Object:
    try:
        return kube.apply(wanted, _MANAGER, dry_run=True)
    except ApiError as error:
        if error.status in (400, 422):
            raise Refused(f"{wanted['kind']} {name_of(wanted)} cannot be changed as the spec asks. {error}") from None
        raise


def _content(item: Object, wanted: Object) -> Object:
    content = {key: value for key, value in item.items() if key not in ("metadata", "status")}
    # Helm and controllers add labels and annotations of their own.
    for part in ("labels", "annotations"):
        content[part] = {key: item["metadata"].get(part, {}).get(key) for key in wanted["metadata"].get(part) or {}}
    return content


def _changed_paths(old: Any, new: Any, path: str = "") -> list[str]:
    if (
        isinstance(old, list)
        and isinstance(new, list)
        and all(isinstance(each, dict) and "name" in each for each in old + new)
    ):
        old, new = ({each["name"]: each for each in side} for side in (old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old | new for each in _changed_paths(old.get(key), new.get(key), f"{path}.{key}")]
    return [] if old == new else [path.removeprefix(".")]


def install(kube: Kube, release: Release, values: Values, hook_seconds: int) -> None:
    hooks = {INSTANCE: release.name, "temporal-ops/hook": "true"}
    _clear_leftovers(kube, release, hooks, hook_seconds)
    with ThreadPoolExecutor(1) as pool:
        installing = pool.submit(release.install, values, hook_seconds)
        try:
            waiting.until(kube, f"the Jobs of {release.name}", hooks, lambda _: installing.done(), hook_seconds)
        except OpsError:
            # Helm would wait for hours on a Job whose image cannot be pulled. This ends the Job, and so Helm.
            for pod in filter(waiting.is_stuck, kube.find("Pod", hooks)):
                kube.patch("Job", _job_of(pod), {"spec": {"activeDeadlineSeconds": 1}})
            raise
    try:
        installing.result()
    except CommandFailed as failure:
        pods = kube.find("Pod", hooks)
        if refusals := [words for pod in pods if (words := waiting.refusal(pod))]:
            raise Refused(refusals[0]) from None
        raise OpsError(f"{failure}{waiting.report(pods)}") from None


def create_ahead(kube: Kube, release: Release, wanted: Object) -> None:
    """Create one of a release's objects before the release, marked so that Helm will take it for its own."""
    owner = {"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace}
    wanted["metadata"].setdefault("annotations", {}).update(owner)
    kube.apply(wanted, _MANAGER)


def _clear_leftovers(kube: Kube, release: Release, hooks: dict[str, str], hook_seconds: int) -> None:
    """The caller holds the cluster's lock, so whatever is pending was left by a run that was killed."""

    def none_runs(pods: list[Object]) -> bool:
        return not any(map(waiting.is_working, pods))

    # Helm would delete a Job that still runs, and the schema tool must be neither cut off nor run twice at once.
    waiting.until(kube, "an earlier run's Job to end", hooks, none_runs, hook_seconds)
    for pod in kube.find("Pod", hooks):
        kube.delete("Job", _job_of(pod))
        kube.delete("Pod", name_of(pod))
    revision = _latest_revision(kube, release)
    if revision and revision["metadata"]["labels"]["status"].startswith("pending"):
        kube.delete("Secret", name_of(revision))


def _job_of(pod: Object) -> str:
    return str(pod["metadata"]["labels"]["job-name"])
