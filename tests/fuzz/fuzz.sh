#!/usr/bin/env bash
# Runs libFuzzer, under ASan and UBSan, on the targets that are named, or all.
# SECONDS_EACH says for how long, and JOBS how many at once.
set -euo pipefail

bazel build --config=asan --show_progress_rate_limit=5 //tests/fuzz:fuzzer
fuzzer=$(realpath .build/asan-bin/tests/fuzz/fuzzer)

export ASAN_OPTIONS=detect_container_overflow=0

fuzz() {
  export FUZZ_TARGET=$2 CORPUS=.build/corpus/$2
  mkdir -p "$CORPUS"
  if "$1" "$CORPUS" -max_total_time="${SECONDS_EACH:-600}" -max_len=2048 -timeout=60 \
    -artifact_prefix="$CORPUS-" >"$CORPUS.log" 2>&1; then
    echo "$2: $(grep '^Done' "$CORPUS.log")"
  else
    tail -n 40 "$CORPUS.log"
    return 1
  fi
}
export -f fuzz
(($# > 0)) || read -rd '' -a all < <("$fuzzer") || true
printf '%s\n' "${@:-${all[@]}}" | xargs -n 1 -P "${JOBS:-$(nproc)}" bash -c 'fuzz "$@"' _ "$fuzzer"
