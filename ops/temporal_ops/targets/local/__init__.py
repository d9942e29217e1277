"""PostgreSQL and the server as supervised processes on this machine."""
