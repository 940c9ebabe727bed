# shellcheck shell=bash
# Loads Postern and MCP Toolbox in turn with the workloads of each seed in SEEDS,
# and prints the ratios. bench.sh sources it.

ulimit -n "$(ulimit -Hn)"
servers_before=${#SERVER_PIDS[@]}
postgres_pid=${SERVER_PIDS[0]}
toolbox=.build/peers/node_modules/@toolbox-sdk/server-linux-x64/bin/toolbox
[[ -f $toolbox ]] || npm install --silent --no-save --prefix .build/peers @toolbox-sdk/server-linux-x64@1.12.0
chmod +x "$toolbox"
start_issuer
head -n 1 "$SCRATCH/tokens" >"$SCRATCH/token"
inputs=$SCRATCH/inputs
mkdir -p "$inputs"
declare -A url pids

start_toolbox() {
  local port
  port=$(find_free_port)
  "$toolbox" --config "$inputs/toolbox.yaml" --disable-version-check --log-level ERROR -p "$port" \
    >"$SCRATCH/toolbox.log" 2>&1 &
  SERVER_PIDS+=($!)
  pids[Toolbox]=$!
  url[Toolbox]=http://127.0.0.1:$port/mcp
  wait_until "$SCRATCH/toolbox.log" curl -s "http://127.0.0.1:$port"
}

# start_gateway JQ_FILTER FLAG...: starts Postern with JQ_FILTER applied to its config.
start_gateway() {
  jq "$1" "$inputs/dab-config.json" >"$inputs/edited.json"
  start_postern "${@:2}" -c "$inputs/edited.json" --state-dir "${state:?}"
  url[Postern]=$MCP_URL
  # With --split: the audit service, the executor, the policy service and the edge.
  pids[Postern]=$(<"/proc/${SERVER_PIDS[-1]}/task/${SERVER_PIDS[-1]}/children")
  pids[Postern]=${pids[Postern]:-${SERVER_PIDS[-1]}}
}

# Prints the clock ticks that each process of a server has used, and then PostgreSQL.
read_cpu_ticks() {
  local pid
  for pid in ${pids[$1]}; do awk '{print $14 + $15}' "/proc/$pid/stat"; done
  for pid in $(<"/proc/$postgres_pid/task/$postgres_pid/children") "$postgres_pid"; do
    cat "/proc/$pid/stat" 2>/dev/null || true
  done | awk '{sum += $14 + $15 + $16 + $17} END {print sum}'
}

# run_load SERVER CONNECTIONS SECONDS FILE_PREFIX: prints the figures as JSON, and
# fails if any response was invalid.
run_load() {
  local server=$1 connections=$2 seconds=$3 before output pid token_file=/dev/null
  [[ $server != Postern ]] || token_file=${TOKENS:-$SCRATCH/token}
  before=$(read_cpu_ticks "$server" | jq -sc .)
  TOKENS=$token_file wrk -t1 -c"$connections" -d"$seconds"s --timeout 10s -s tests/bench/load.lua \
    "${url[$server]}" -- "$inputs/$4.$server" >"$SCRATCH/wrk" &
  sleep "$seconds"
  for pid in ${pids[$server]}; do cat "/proc/$pid/smaps_rollup"; done |
    awk '/^Pss:/ {sum += $2} END {print sum}' >>"$SCRATCH/$server.pss"
  wait $!
  output=$(tail -n 1 "$SCRATCH/wrk")
  read_cpu_ticks "$server" | jq -sce --argjson run "$output" --argjson before "$before" --argjson seconds "$seconds" \
    '. as $after | $run | select(.failure_count == 0 and .calls_per_s > 0)
    | .cpu_us = [range($after | length) as $i | ($after[$i] - $before[$i]) * 1e4 / $seconds / .calls_per_s]'
}

# compare_servers NAME CONNECTIONS TARGET FILE_PREFIX: appends one run to $SCRATCH/runs.
compare_servers() {
  local server
  [[ $1 =~ ${ONLY:-.} ]] || return 0
  for server in Postern Toolbox; do
    run_load "$server" "$2" 1 "$4" >/dev/null || true # The warm-up may complete no call.
    run_load "$server" "$2" "${SECONDS_PER_RUN:-3}" "$4" ||
      { echo "$server failed the workload \"$1\": $(tail -n 1 "$SCRATCH/wrk")" >&2 && exit 1; }
  done | jq -sc --arg workload "$1" --argjson connections "$2" --arg target "$3" \
    '{$workload, $connections, $target, postern: .[0], peer: .[1]}' >>"$SCRATCH/runs"
}

for seed in ${SEEDS:-$RANDOM $RANDOM $RANDOM}; do
  echo "Seed $seed"
  node tests/bench/generator.js "$seed" "$inputs"
  createdb peers
  psql -qX -v ON_ERROR_STOP=1 peers -f "$inputs/schema.sql"
  start_toolbox
  start_gateway . --split
  while IFS=$'\t' read -r -u 3 name connections target prefix; do
    compare_servers "$name" "$connections" "$target" "$prefix"
  done 3<"$inputs/workloads.tsv"
  # The other rows are variants of the first workload.
  TOKENS=$SCRATCH/tokens compare_servers 'Text key, 1,000 tokens and connections' 1000 none 0
  stop_last_server
  start_gateway .
  compare_servers 'Text key, one process' 32 none 0
  compare_servers 'One client, one process' 1 none 0
  stop_last_server
  createdb peers_log
  start_gateway '.runtime.audit["connection-string"] = "dbname=peers_log sslmode=disable"' --split
  compare_servers 'Text key, the log in PostgreSQL' 32 none 0
  stop_last_server
  stop_last_server
  dropdb --force peers
  dropdb --force peers_log
  rm -rf "${state:?}"
done

printf '\n| Workload | Connections | Postern, calls/s | Toolbox, calls/s | Ratio (range) | Target | Postern, median ms |'
printf ' Toolbox, median ms | CPU µs a call: audit, executor, policy, edge, PostgreSQL | CPU µs a call: Toolbox, PostgreSQL |\n'
echo '|---|---|---|---|---|---|---|---|---|---|'
jq -rs -f tests/bench/summary.jq "$SCRATCH/runs"
for server in Postern Toolbox; do
  echo "Peak memory of $server: $(($(sort -n "$SCRATCH/$server.pss" | tail -n 1) / 1024)) MB"
done
while ((${#SERVER_PIDS[@]} > servers_before)); do stop_last_server; done
