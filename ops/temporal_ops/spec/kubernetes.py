"""Settings of the Kubernetes target. All but `context`, `namespace` and `postgres` are also the chart's values."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from temporal_ops.spec.base import Count, Memory, Model, Text, mebibytes, shape

# A fragment in Kubernetes' own shape, which the API server validates.
Fragment = dict[str, JsonValue]
Labels = dict[str, str]
Cpu = Annotated[
    str, Field(pattern=shape(r"^[0-9]+(\.[0-9]+)?m?$", "write cores, like 2, 0.5 or 500m"), coerce_numbers_to_str=True)
]
Storage = Annotated[
    str, Field(pattern=shape(r"^[1-9][0-9]*(Mi|Gi|Ti)$", "write a whole number of Mi, Gi or Ti, like 50Gi"))
]


class CommonImages(Model):
    toolkit: str = ""
    """This toolkit's image, by its full name. Required: build it with `./task image` and push it."""
    registry: Text = "docker.io"
    """Registry or mirror of Temporal's and PostgreSQL's official images."""
    pull_policy: Literal["IfNotPresent", "Always", "Never"] = "IfNotPresent"
    """For every container."""
    pull_secrets: list[Text] = Field(default_factory=list)
    """Names of Secrets that hold registry logins."""


class Images(CommonImages):
    server: Text = "temporalio/server"
    """Repository of the server. The tag is `cluster.version`."""
    admin_tools: Text = "temporalio/admin-tools"
    """Repository of the schema tool."""
    admin_tools_tags: dict[str, Text] = Field(default_factory=dict)
    """The schema tool's tag for each server version whose tag is not the version itself."""
    ui: Text = "temporalio/ui:2.61.0"
    """Repository and tag of the Web UI."""


class ServiceSize(Model):
    replicas: Count = 2
    """Pods. With one, a restart is an outage."""
    cpu: Cpu = "250m"
    """CPU request. There is no limit, because throttling adds latency."""
    memory: Memory = "1Gi"
    """Memory request and limit. Go collects harder from 80% of it."""


class HistorySize(ServiceSize):
    cpu: Cpu = "500m"
    """CPU request. There is no limit, because throttling adds latency."""
    memory: Memory = "4Gi"
    """Memory request and limit. The workflow cache grows with it."""

    @property
    def go_mebibytes(self) -> int:
        """The Go memory limit that the chart sets."""
        return mebibytes(self.memory) * 8 // 10


class Services(Model):
    """The size of each Temporal service."""

    frontend: ServiceSize = Field(default_factory=ServiceSize)
    history: HistorySize = Field(default_factory=HistorySize)
    matching: ServiceSize = Field(default_factory=ServiceSize)
    worker: ServiceSize = Field(default_factory=ServiceSize)
    internal_frontend: ServiceSize = Field(default_factory=ServiceSize)
    """Runs only with `cluster.jwt`."""


class Placement(Model):
    annotations: Labels = Field(default_factory=dict)
    """Added to every pod."""
    labels: Labels = Field(default_factory=dict)
    """Added to every pod."""
    node_selector: Labels = Field(default_factory=dict)
    """Node labels that every pod needs."""
    tolerations: list[Fragment] = Field(default_factory=list)
    """Taints that every pod tolerates."""
    priority_class_name: str = ""
    """PriorityClass of every pod."""
    service_account_annotations: Labels = Field(default_factory=dict)
    """For the ServiceAccounts of the servers, the database and backups, such as a cloud identity."""


class Pods(Placement):
    affinity: Fragment = Field(default_factory=dict)
    """Affinity of the server pods, which are already spread over nodes and zones."""
    extra_env: list[Fragment] = Field(default_factory=list)
    """More environment variables for the servers."""
    extra_volumes: list[Fragment] = Field(default_factory=list)
    """More volumes for the server pods."""
    extra_volume_mounts: list[Fragment] = Field(default_factory=list)
    """Where the servers mount them."""
    termination_grace_period_seconds: Count = 60
    """Time that a server has to stop. Drain settings that do not fit in it are refused."""


class Ingress(Model):
    host: str = ""
    """Host name. Empty creates no Ingress."""
    class_name: str = ""
    """IngressClass. Empty: the cluster's default."""
    annotations: Labels = Field(default_factory=dict)
    """For the ingress controller."""
    tls_secret: str = ""
    """Secret with the host's certificate, where the controller ends TLS."""


class Frontend(Model):
    """How clients reach the cluster."""

    service_type: Literal["ClusterIP", "NodePort", "LoadBalancer"] = "ClusterIP"
    """Type of the frontend's Service."""
    service_annotations: Labels = Field(default_factory=dict)
    """For the frontend's Service."""
    ingress: Ingress = Field(default_factory=Ingress)
    """Under mTLS the controller must pass TLS through."""


class WebUi(Model):
    """The Web UI has no login of its own, so without an Ingress it listens on its pod's loopback only."""

    ingress: Ingress = Field(default_factory=Ingress)
    extra_env: list[Fragment] = Field(default_factory=list)
    """More environment variables, such as the `TEMPORAL_AUTH_*` that turn on single sign-on."""


class Tls(Model):
    """Where the certificates of `cluster.transport: mtls` come from."""

    source: Literal["generated", "cert-manager", "secrets"] = "generated"
    """A Job creates and renews them, cert-manager does, or you supply the three Secrets."""
    extra_dns_names: list[Text] = Field(default_factory=list)
    """More names for the frontend's certificate. The Ingress host is always one."""
    frontend_issuer: Fragment = Field(default_factory=dict)
    """With cert-manager: `issuerRef` for the frontend's and the client's certificate. Empty: a CA of the chart's."""
    internode_secret: str = ""
    """With `secrets`: holds the servers' tls.crt, tls.key and ca.crt."""
    frontend_secret: str = ""
    """With `secrets`: the same for the frontend, from another CA."""
    client_secret: str = ""
    """With `secrets`: the same for the Jobs and the UI, from the frontend's CA."""


class NetworkPolicy(Model):
    enabled: bool = True
    """Admit only the traffic that each pod needs."""
    clients: list[Fragment] = Field(default_factory=list)
    """Peers that may call the frontend. Empty: anyone under mTLS, and the release's namespace under plaintext."""
    ui_clients: list[Fragment] = Field(default_factory=list)
    """Peers that may open the Web UI, such as the ingress controller. Required with `ui.ingress.host`."""
    scrapers: list[Fragment] = Field(default_factory=list)
    """Peers that may read metrics. Empty: any pod in the cluster."""


class Monitoring(Model):
    exporter: bool = True
    """Run the backlog exporter."""
    dashboards: bool = False
    """Create a ConfigMap for each Grafana board, for Grafana's sidecar."""
    dashboard_labels: Labels = Field(default_factory=dict)
    """Labels by which the sidecar finds them. Empty: `grafana_dashboard: "1"`."""
    dashboard_annotations: Labels = Field(default_factory=dict)
    """For those ConfigMaps, such as `grafana_folder`."""
    prometheus_operator: bool = False
    """Create the ServiceMonitor and the PrometheusRule."""
    labels: Labels = Field(default_factory=dict)
    """Labels by which your Prometheus selects those two."""


class Verification(Model):
    """The pod in which `backup.verifySchedule` restores and runs a copy."""

    storage: Storage = "50Gi"
    """Size of its volume, which must hold the database and 5 GB more. Unset in a spec: `postgres.storage`."""
    storage_class: str = ""
    """StorageClass of that volume, which is made for each run and then deleted. Empty: the cluster's default."""
    cpu: Cpu = "1"
    """CPU request."""
    memory: Memory = "3Gi"
    """Memory request and limit."""


class ChartSettings(Model):
    images: Images = Field(default_factory=Images)
    services: Services = Field(default_factory=Services)
    pods: Pods = Field(default_factory=Pods)
    frontend: Frontend = Field(default_factory=Frontend)
    ui: WebUi = Field(default_factory=WebUi)
    tls: Tls = Field(default_factory=Tls)
    network_policy: NetworkPolicy = Field(default_factory=NetworkPolicy)
    monitoring: Monitoring = Field(default_factory=Monitoring)
    verification: Verification = Field(default_factory=Verification)
    schema_deadline_seconds: Count = 14400
    """Time that the schema Job may take. A migration that rewrites a large visibility table takes hours."""


class Postgres(Model):
    """The PostgreSQL that is deployed with the cluster, unless `database.external` names another."""

    mode: Literal["bundled", "cloudnativepg"] = "bundled"
    """`bundled` is one instance with no failover. `cloudnativepg` needs that operator, and fails over."""
    image: str = ""
    """Full image name. Unset: the official PostgreSQL image, or CloudNativePG's."""
    instances: Count = Field(3, ge=2)
    """With CloudNativePG: the primary and its standbys. With two, commits wait while either is down."""
    storage: Storage = "50Gi"
    """Size of each instance's volume."""
    storage_class: str = ""
    """StorageClass. Empty: the cluster's default."""
    cpu: Cpu = "1"
    """CPU request."""
    memory: Memory = "4Gi"
    """Memory request and limit. A quarter of it becomes `shared_buffers`."""
    max_connections: Count = 300
    """`max_connections`. `temporal-ops` raises it to what the servers' pools need."""
    settings: dict[
        Annotated[str, Field(pattern=shape(r"^[a-z_.0-9]+$", "a PostgreSQL setting is named like work_mem"))], Text
    ] = Field(default_factory=dict)
    """More PostgreSQL settings. They win over our defaults."""

    @model_validator(mode="after")
    def _instances_are_used(self) -> Self:
        if self.mode == "bundled" and self.instances != type(self).model_fields["instances"].default:
            raise ValueError("the bundled database is one instance; `instances` needs `mode: cloudnativepg`")
        return self


class KubernetesSettings(ChartSettings):
    """Helm releases in a Kubernetes namespace."""

    context: Text
    """The kubeconfig context."""
    namespace: str = Field(
        "temporal",
        pattern=shape(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", "use a-z, digits and inner hyphens"),
        max_length=63,
    )
    """The Kubernetes namespace."""
    postgres: Postgres = Field(default_factory=Postgres)
