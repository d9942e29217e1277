"""Helm 4, for one namespace of one kubeconfig context."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from temporal_ops import assets
from temporal_ops.adapters import command
from temporal_ops.adapters.conda import CondaProgram
from temporal_ops.errors import Refused

HELM = CondaProgram("helm", ("kubernetes-helm 4.*",))

Values = dict[str, Any]
# Objects by "Kind/name".
Manifest = dict[str, dict[str, Any]]


def chart_folder(chart: str) -> Path:
    return assets.bundle() / "helm" / chart


def parse_manifest(text: str) -> Manifest:
    objects = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


@dataclass(frozen=True)
class Release:
    name: str
    chart: str
    context: str
    namespace: str

    def template(self, values: Values) -> Manifest:
        """The release's ordinary objects, without asking the cluster. Values that the chart rejects are refused."""
        try:
            rendered = self._helm("template", self.name, chart_folder(self.chart), "--no-hooks", values=values)
        except command.CommandFailed as failure:
            reason = failure.output.partition("\n\nUse --debug")[0].strip()
            raise Refused(f"target.kubernetes: {reason.partition('): ')[2] or reason}") from None
        return parse_manifest(rendered)

    def manifest(self) -> Manifest:
        return parse_manifest(self._helm("get", "manifest", self.name))

    def is_of_our_chart(self) -> bool:
        annotations = json.loads(self._helm("get", "metadata", self.name, "--output", "json")).get("annotations") or {}
        return bool(annotations.get("temporal-ops/chart") == self.chart)

    def install(self, values: Values, hook_seconds: int) -> None:
        """Install or upgrade. Waits for hooks only, and takes back whatever was changed by hand."""
        options = ["--install", "--reset-values", "--force-conflicts", "--timeout", f"{hook_seconds}s"]
        self._helm("upgrade", self.name, chart_folder(self.chart), *options, values=values)

    def uninstall(self) -> None:
        self._helm("uninstall", self.name, "--ignore-not-found")

    def _helm(self, *arguments: str | Path, values: Values | None = None) -> str:
        place = ["--kube-context", self.context, "--namespace", self.namespace]
        source = [] if values is None else ["--values", "-"]
        return command.run(
            [HELM.path("helm"), *arguments, *place, *source], stdin=json.dumps(values, ensure_ascii=False)
        )
