# shellcheck shell=bash
# Measures overload, a long steady load, and input over each limit. bench.sh
# sources it.

createdb overload
psql -qX overload -c 'CREATE TABLE soak AS SELECT id, 0 AS n FROM generate_series(1, 1000) id' \
  -c 'ALTER TABLE soak ADD PRIMARY KEY (id)'
POSTERN_TOKEN=$(generate_secret)
jq -n --arg hash "$(printf %s "$POSTERN_TOKEN" | sha256sum | cut -c 1-64)" '{
  "data-source": {"connection-string": "dbname=overload"},
  runtime: {mcp: {mode: "delete_safe", "sql-tools": true, "allowed-functions": ["pg_sleep"]},
            host: {authentication: {"api-keys": [{name: "load", role: "load", sha256: $hash}]}}},
  entities: {soak: {source: "soak", permissions: [{role: "load", actions: ["*"]}]}}}' >"$SCRATCH/overload.json"
start_postern -c "$SCRATCH/overload.json" --state-dir "${state:?}"
POSTERN_TOKEN=$POSTERN_TOKEN GATEWAY_PID=${SERVER_PIDS[-1]} node tests/bench/overload.js
stop_last_server
