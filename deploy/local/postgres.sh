#!/usr/bin/env bash
# Runs a temporary PostgreSQL in the foreground, until its parent exits.
#
#   PGPASSWORD=... postgres.sh DIRECTORY PORT [SERVER OPTION]...
#
# Creates a cluster in DIRECTORY unless one exists, with PGPASSWORD as the
# password of the user postgres. POSTGRES_BIN overrides Debian's binary directory.
set -euo pipefail
directory=$1
port=$2
shift 2
bin=${POSTGRES_BIN:-$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)}

launch=(setpriv --pdeathsig QUIT)
if ((EUID == 0)); then # PostgreSQL refuses to run as root.
  chown postgres "$directory"
  launch+=(--reuid postgres --regid postgres --clear-groups)
fi
cd "$directory"
if [[ ! -d data ]]; then
  echo "$PGPASSWORD" >password
  chmod a+r password # The directory is private.
  "${launch[@]}" "$bin/initdb" --pgdata data --username postgres \
    --pwfile password --auth scram-sha-256 --encoding UTF8 --locale C.UTF-8 \
    --no-sync >/dev/null
fi
exec "${launch[@]}" "$bin/postgres" -D data -h 127.0.0.1 -p "$port" -k '' "$@" \
  2>>server.log
