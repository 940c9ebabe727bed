#!/usr/bin/env bash
# Runs the Bazel tests (all by default), and counts their cases.
set -euo pipefail

pagila=$(realpath -m ../shared/data/pagila)
[[ -d $pagila ]] || echo "The tests on Pagila are skipped: they need $pagila."
status=0
report=$(mktemp)
trap 'rm -f "$report"' EXIT
bazel test --show_progress_rate_limit=5 --test_env=PAGILA_DIR="$pagila" \
  "${@:-//...}" | tee "$report" || status=$?

logs=()
while read -r target _; do
  logs+=(".build/bazel-testlogs/${target/://}/test.log")
done < <(grep -E '^//.*(PASSED|FAILED|TIMEOUT)' "$report")
count_cases() { cat /dev/null "${logs[@]}" | grep -cE "^\[ +$1 \] .*\([0-9]+ ms\)$" || true; }
((status != 0)) || echo "$(count_cases OK) passed, $(count_cases 'FAILED ') failed, $(count_cases SKIPPED) skipped"
exit "$status"
