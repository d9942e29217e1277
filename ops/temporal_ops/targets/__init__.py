"""The places where a cluster can run."""
