# shellcheck shell=bash
# Helpers for scripts that start servers. On exit, the servers are stopped and
# the directory $SCRATCH is removed.

SCRATCH=$(mktemp -d /tmp/postern-scratch-XXXXXX)
chmod a+x "$SCRATCH" # The database may run as another user.
SERVER_PIDS=()

clean_up() {
  while ((${#SERVER_PIDS[@]} > 0)); do stop_last_server; done
  rm -rf "$SCRATCH"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

# Stops the server that was started last.
stop_last_server() {
  kill "${SERVER_PIDS[-1]}" 2>/dev/null || true
  wait "${SERVER_PIDS[-1]}" || true
  unset 'SERVER_PIDS[-1]'
}

find_free_port() {
  local port
  while port=$((20000 + RANDOM % 12000)); do
    grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 || break
  done
  echo "$port"
}

# wait_until LOG COMMAND...: polls until COMMAND succeeds. Prints LOG and fails
# if the most recently started server exits first.
wait_until() {
  local log=$1
  shift
  until "$@" >/dev/null 2>&1; do
    if ! kill -0 "${SERVER_PIDS[-1]}" 2>/dev/null; then
      cat "$log" >&2
      return 1
    fi
    sleep 0.05
  done
}

# Starts PostgreSQL, and points libpq's variables at it.
start_postgres() {
  local password=$1
  unset "${!PG@}"
  PGPORT=$(find_free_port)
  export PGHOST=127.0.0.1 PGPORT PGUSER=postgres PGPASSWORD=$password
  mkdir -m 700 "$SCRATCH/postgres"
  deploy/local/postgres.sh "$SCRATCH/postgres" "$PGPORT" &
  SERVER_PIDS+=($!)
  wait_until "$SCRATCH/postgres/server.log" pg_isready
}

# Runs `postern serve` with these arguments, and sets MCP_URL and CONSOLE_LINK.
start_postern() {
  : >"$SCRATCH/postern.log"
  bin/postern serve --port 0 "$@" >"$SCRATCH/postern.log" 2>&1 &
  SERVER_PIDS+=($!)
  wait_until "$SCRATCH/postern.log" grep -q '^Audit console' "$SCRATCH/postern.log"
  MCP_URL=$(sed -n 's/^Serving MCP at //p' "$SCRATCH/postern.log")
  # A console that uses OpenID Connect has an address, but no sign-in link.
  local credentials_file
  credentials_file=$(sed -n 's/^Credentials file: //p' "$SCRATCH/postern.log")
  CONSOLE_LINK=$(sed -n 's/^Audit console: //p' "$SCRATCH/postern.log" \
    ${credentials_file:+"$credentials_file"} | tail -n 1)
  export MCP_URL CONSOLE_LINK
}

generate_secret() {
  od -An -N16 -tx1 /dev/urandom | tr -d ' \n'
}
