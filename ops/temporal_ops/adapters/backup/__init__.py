"""The backup store, barman-cloud, and the PostgreSQL programs that take and restore backups."""
