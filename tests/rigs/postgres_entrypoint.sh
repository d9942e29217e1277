#!/bin/sh
# Stands in for the official PostgreSQL image's entrypoint, as far as testcontainers relies on it.
set -eu

if [ "$(id -u)" = 0 ]; then
  install -d -o 999 -g 999 -m 700 "$PGDATA"
  exec setpriv --reuid 999 --regid 999 --clear-groups "$0" "$@"
fi

echo "$POSTGRES_PASSWORD" >/tmp/password
initdb --username "$POSTGRES_USER" --pwfile /tmp/password --auth-local trust --auth-host scram-sha-256 --no-sync
echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
echo "CREATE DATABASE \"$POSTGRES_DB\"" | postgres --single postgres
exec postgres -c listen_addresses='*'
