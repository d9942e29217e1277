#!/bin/sh
# Starts PostgreSQL, first creating Temporal's role and databases if the volume is empty.
set -eu

if [ ! -e "$PGDATA" ]; then
  if ls -d "$PGDATA".replaced-* 2>/dev/null; then
    echo "a restore was cut off, and an empty database must not take its place; run the restore again" >&2
    exit 1
  fi
  # Built under another name, so that a pod killed half way leaves nothing that looks like a database.
  draft=$PGDATA.draft
  rm -rf "$draft"
  initdb --pgdata "$draft" --username postgres --encoding UTF8 --locale C --data-checksums --auth reject --no-instructions
  pg_ctl start --pgdata "$draft" --wait --timeout 300 \
    --options "-c listen_addresses= -c hba_file=/etc/postgres/pg_hba.conf -c unix_socket_directories=$PGHOST -c log_min_error_statement=panic"
  psql --quiet --set ON_ERROR_STOP=1 <<'SQL'
\getenv password TEMPORAL_PASSWORD
\getenv superuser_password SUPERUSER_PASSWORD
ALTER ROLE postgres PASSWORD :'superuser_password';
CREATE ROLE temporal LOGIN PASSWORD :'password' IN ROLE pg_monitor;
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
SQL
  pg_ctl stop --pgdata "$draft" --wait --timeout 300
  mv "$draft" "$PGDATA"
fi

# A base backup takes the config files along, and sees only this volume.
cat /etc/postgres/postgresql.conf >"$PGDATA/postgresql.conf"
cat /etc/postgres/pg_hba.conf >"$PGDATA/pg_hba.conf"
exec postgres
