"""Settings of the Kubernetes target."""

from temporal_ops.spec.base import Model, Text


class KubernetesSettings(Model):
    """Helm releases in a Kubernetes namespace."""

    context: Text
    """The kubeconfig context."""
    namespace: Text = "temporal"
    """The Kubernetes namespace."""
