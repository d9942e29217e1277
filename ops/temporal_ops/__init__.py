"""Run Temporal on PostgreSQL from one spec."""
