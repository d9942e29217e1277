"""Renders the charts as plain Helm does, and values that turn on every optional object."""

import json

from temporal_ops.adapters import command
from temporal_ops.adapters.conda import CondaProgram
from temporal_ops.adapters.helm import HELM, chart_folder, parse_manifest
from tests.support.cluster import merged

HELM_3 = CondaProgram("helm3", ("kubernetes-helm 3.*",))
REQUIRED = {"images": {"toolkit": "registry.example.com/temporal-ops:1"}}
PLACEMENT = {
    "annotations": {"example.com/team": 'pay: "ments"'},
    "labels": {"cost-centre": "0042"},
    "nodeSelector": {"pool": "temporal"},
    "tolerations": [{"key": "dedicated", "operator": "Exists"}],
    "priorityClassName": "system-cluster-critical",
}
BACKUP = {
    "destination": "s3://backups/shop",
    "accessKey": {"secret": "s3", "key": "id"},
    "secretKey": {"secret": "s3"},
    "verifySchedule": "0 5 * JUL 0",
    "encryption": "aws:kms",
    "kmsKey": "alias/backups",
}
EVERYTHING = {
    "backup": BACKUP,
    "images": {"registry": "mirror.example.com", "pullSecrets": ["mirror"]},
    "cluster": {
        "jwt": {"keySourceUris": ["https://login.example.com/keys"]},
        "archival": {"destination": "file:///archive/shop"},
    },
    "database": {"host": "db.example.com", "passwordSecret": "db", "ca": "-----BEGIN CERTIFICATE-----\n"},
    "pods": {
        **PLACEMENT,
        "affinity": {"podAntiAffinity": {}},
        "extraEnv": [{"name": "GOGC", "value": "100"}],
        "extraVolumes": [{"name": "archive", "persistentVolumeClaim": {"claimName": "archive"}}],
        "extraVolumeMounts": [{"name": "archive", "mountPath": "/archive"}],
        "serviceAccountAnnotations": {"example.com/role": "temporal"},
    },
    "frontend": {"serviceType": "LoadBalancer", "ingress": {"host": "temporal.example.com", "className": "nginx"}},
    "ui": {"ingress": {"host": "ui.example.com", "tlsSecret": "ui"}, "extraEnv": [{"name": "A", "value": "b"}]},
    "tls": {"source": "cert-manager", "extraDnsNames": ["temporal.internal"]},
    "networkPolicy": {"uiClients": [{"namespaceSelector": {"matchLabels": {"role": "ingress"}}}]},
    "monitoring": {"dashboards": True, "prometheusOperator": True, "labels": {"release": "prometheus"}},
}
OWN_SECRETS = {"source": "secrets", "internodeSecret": "a", "frontendSecret": "b", "clientSecret": "c"}
VARIANTS = {
    "defaults": ("temporal", {}),
    "everything": ("temporal", EVERYTHING),
    "plaintext": ("temporal", {"cluster": {"transport": "plaintext", "version": "1.29.1", "ui": False}}),
    "own-secrets": ("temporal", {"tls": OWN_SECRETS, "pods": PLACEMENT}),
    "own-issuer": ("temporal", {"tls": {"source": "cert-manager", "frontendIssuer": {"name": "company"}}}),
    "backups": ("temporal", {"backup": BACKUP}),
    "archiving": ("postgres", {"backup": BACKUP}),
    "bundled": ("postgres", {"pods": PLACEMENT, "storageClass": "fast", "cpu": 2, "settings": {"work_mem": "8MB"}}),
}


def render(chart, values, helm=HELM, namespace="temporal"):
    release = {"temporal": "shop", "postgres": "shop-postgres"}[chart]
    arguments = [helm.path("helm"), "template", release, chart_folder(chart), "--namespace", namespace, "--values", "-"]
    return command.run(arguments, stdin=json.dumps(merged(REQUIRED, values), ensure_ascii=False))


def objects(chart, values, **options):
    return parse_manifest(render(chart, values, **options))
