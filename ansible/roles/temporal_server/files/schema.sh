#!/bin/sh
# Brings both databases to the schema of the temporal-sql-tool on PATH. Safe to repeat.
# The tool takes no lock, so only one copy of this script may run at a time.
# Reads the tool's own SQL_HOST, SQL_PORT, SQL_USER, SQL_PASSWORD and SQL_TLS* variables,
# and the names of the two databases from MAIN_DATABASE and VISIBILITY_DATABASE.
set -eu
export SQL_PLUGIN=postgres12_pgx

migrate() {
  SQL_DATABASE=$1 temporal-sql-tool setup-schema --version 0.0
  SQL_DATABASE=$1 temporal-sql-tool update-schema --schema-name "postgresql/v12/$2"
}

migrate "$MAIN_DATABASE" temporal
migrate "$VISIBILITY_DATABASE" visibility
