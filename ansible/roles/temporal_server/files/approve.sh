#!/bin/sh
# Has the server's own binary read a file before it goes live.
#
#   approve.sh environment FILE       with the config template beside this script
#   approve.sh dynamic-config FILE    with the binary that the live environment names
set -eu

case $1 in
  environment)
    set -a
    . "$2"
    cd "${0%/*}"
    "$TEMPORAL_OPS_PROGRAMS/temporal-server" --config . --env server render-config >/dev/null
    ;;
  dynamic-config)
    . /etc/temporal/server/server.env
    verdict=$("$TEMPORAL_OPS_PROGRAMS/temporal-server" validate-dynamic-config "$2")
    # The validator exits 0 whatever it finds.
    ! printf '%s\n' "$verdict" | grep '^  error: ' >&2
    ;;
esac
