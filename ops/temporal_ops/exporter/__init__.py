"""Watches a cluster's queues, workflows and database, and serves what it sees to Prometheus."""
