"""Reads a Temporal release's Go module into the data behind `core.releases`. Run by `task releases`."""
