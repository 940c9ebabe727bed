# shellcheck shell=bash
# Times single calls: beside slow calls, on skewed data, and with a distant
# database. bench.sh sources it.

servers_before=${#SERVER_PIDS[@]}
createdb bench
pgbench --initialize --scale 10 --quiet bench 2>/dev/null
psql -qX -v ON_ERROR_STOP=1 bench <<'SQL'
CREATE TABLE jobs AS
  SELECT n AS id, CASE WHEN n % 100000 = 0 THEN 'failed' ELSE 'done' END AS status,
         CASE WHEN n % 100000 = 1 THEN 'urgent' ELSE 'bulk' END AS queue, md5(n::text) AS name, 1 AS bid
  FROM generate_series(1, 1000000) n;
ALTER TABLE jobs ADD PRIMARY KEY (id);
CREATE INDEX ON jobs (status);
CREATE INDEX ON jobs (id) WHERE queue = 'urgent';
CREATE INDEX ON jobs (name text_pattern_ops);
VACUUM ANALYZE;
SQL
start_issuer
MCP_TOKEN=$(head -n 1 "$SCRATCH/tokens")
export MCP_TOKEN
start_postern --split -c tests/bench/dab-config.json --state-dir "${state:?}"
STATE=$state node tests/bench/latency.js
node tests/bench/query_plans.js
stop_last_server

delay_port=$(find_free_port)
node tests/bench/delay_proxy.js "$delay_port" "$PGPORT" 2 &
SERVER_PIDS+=($!)
wait_until /dev/null pg_isready -p "$delay_port"
for port in "$PGPORT" "$delay_port"; do
  [[ $port == "$PGPORT" ]] && echo 'Direct connection:' || echo 'With 2 ms for each round trip:'
  PGPORT=$port start_postern --split -c tests/bench/dab-config.json --state-dir "$state"
  node tests/bench/round_trips.js
  stop_last_server
done
while ((${#SERVER_PIDS[@]} > servers_before)); do stop_last_server; done
