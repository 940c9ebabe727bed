#!/usr/bin/env bash
# Runs the parts of the benchmark that are named, or all. docs/performance.md has
# the method.
set -euo pipefail
source deploy/local/scratch.sh

# Stores the audit log on the checkout's disk: /tmp may be a tmpfs, where fsync is a no-op.
state=.build/bench-state-$$
start_postgres x # The password in the peers' configs.

# Starts an OpenID Connect issuer, exports ISSUER, and writes tokens to $SCRATCH/tokens.
start_issuer() {
  node tests/bench/issuer.js >"$SCRATCH/issuer" &
  SERVER_PIDS+=($!)
  wait_until "$SCRATCH/issuer" grep -q ready "$SCRATCH/issuer"
  sed '1d;$d' "$SCRATCH/issuer" >"$SCRATCH/tokens"
  ISSUER=$(head -n 1 "$SCRATCH/issuer")
  export ISSUER
}

parts=("$@")
((${#parts[@]} > 0)) || parts=(peers latency scale row_rules audit executors overload)
for part in "${parts[@]}"; do
  rm -rf "$state"
  # shellcheck source=/dev/null
  source "tests/bench/$part.sh"
done
rm -rf "$state"
