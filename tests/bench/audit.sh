# shellcheck shell=bash
# Times queries on a large audit log in each store. bench.sh sources it, with
# PostgreSQL running.

records=${RECORDS:-5000000}
bazel build --noshow_progress --show_result=0 //tests/bench:fill_log 2>/dev/null

# time_median NAME COMMAND...: prints the median duration of five runs.
time_median() {
  local name=$1 start_time
  shift
  for _ in {1..5}; do
    start_time=$(date +%s%N)
    "$@" >/dev/null 2>&1
    echo $(($(date +%s%N) - start_time))
  done | jq -rs --arg name "$name" '"| \($name) | \(sort[2] / 1e6 | round) ms |"'
}

# time_once NAME COMMAND...: prints the duration and peak memory of one run.
time_once() {
  command time -o "$SCRATCH/time" -f "| $1 | %e s, in %M KB |" "${@:2}" >/dev/null
  cat "$SCRATCH/time"
}

fetch_first_page() {
  local console_url=${CONSOLE_LINK%/*}
  curl -sf -b "$SCRATCH/cookies" "$console_url/"{,style.css,app.js,api/me,api/waiting,api/overview} \
    "$console_url/api/records?phase=outcome"
}

createdb log
for store in SQLite PostgreSQL; do
  rm -rf "${state:?}"
  dsn=${store/SQLite/}
  dsn=${dsn/PostgreSQL/dbname=log}
  jq -n --arg dsn "$dsn" '{"data-source": {"connection-string": "dbname=postgres"},
    runtime: {audit: {"connection-string": ($dsn | select(. != "") // null)}}}' >"$SCRATCH/log.json"
  .build/bazel-bin/tests/bench/fill_log --state-dir "$state" --dsn "$dsn" --records "$records"
  psql -qX log -c 'VACUUM ANALYZE' -c CHECKPOINT
  log=(-c "$SCRATCH/log.json" --state-dir "$state")
  printf '\n| %s records in %s | Time |\n|---|---|\n' "$records" "$store"
  time_median 'Search: a table in the last 30 days' bin/postern audit search "${log[@]}" --table t7 --since 30d
  time_median 'Search: a principal, table and outcome that rarely meet' \
    bin/postern audit search "${log[@]}" --principal user7 --table t7 --outcome failed
  time_median 'Search: rare words' bin/postern audit search "${log[@]}" --text 'price 424242'
  time_once Export bin/postern audit export "${log[@]}"
  time_once Verify bin/postern audit verify "${log[@]}"
  start_postern "${log[@]}"
  curl -s -c "$SCRATCH/cookies" "$CONSOLE_LINK"
  time_median "The console's first page" fetch_first_page
  stop_last_server
done
dropdb log
