"""Decisions: pure functions from a spec and an observation to steps."""
