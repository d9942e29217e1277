"""The load that `bench` puts on a cluster."""
