"""Helm releases in a Kubernetes namespace."""
