"""Workflows and checks that prove a Temporal cluster works."""
