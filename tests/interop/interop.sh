#!/usr/bin/env bash
# Runs the MCP conformance suite and the official clients against bin/postern.
set -euo pipefail
source deploy/local/scratch.sh

start_postgres "$(generate_secret)"
echo '{"data-source": {"connection-string": "dbname=postgres"},
       "runtime": {"mcp": {"sql-tools": true}}}' >"$SCRATCH/config.json"
start_postern --split -c "$SCRATCH/config.json" --state-dir "$SCRATCH/state"

run_conformance() {
  local revision=$1 scenario
  shift
  for scenario in tools-list dns-rebinding-protection server-sse-multiple-streams "$@"; do
    tests/interop/node_modules/.bin/conformance server --url "$MCP_URL" \
      --scenario "$scenario" --spec-version "$revision" \
      --expected-failures tests/interop/expected-failures.yaml \
      >"$SCRATCH/conformance.log" 2>&1 || {
      cat "$SCRATCH/conformance.log"
      return 1
    }
    echo "conformance $revision $scenario: $(grep '^Passed' "$SCRATCH/conformance.log")"
  done
}
run_conformance 2025-11-25 server-initialize ping server-session-lifecycle resources-list prompts-list
run_conformance 2026-07-28 server-stateless http-header-validation caching \
  input-required-result-unsupported-methods resources-list prompts-list \
  sep-2164-resource-not-found
stop_last_server

pagila=../shared/data/pagila
if [[ ! -d $pagila ]]; then
  echo "Skipped: the tests with the official clients need $pagila."
  exit 0
fi
createdb pagila
psql -qX -v ON_ERROR_STOP=1 pagila -f "$pagila/pagila-schema.sql" \
  -f "$pagila/pagila-data.sql" >/dev/null
PGDATABASE=pagila SCRATCH=$SCRATCH node --test --test-concurrency=1 tests/interop/*.test.js
