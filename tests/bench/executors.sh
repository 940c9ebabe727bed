# shellcheck shell=bash
# Measures how throughput grows with the executors. bench.sh sources it.
SCRATCH=$SCRATCH node tests/bench/executors.js
