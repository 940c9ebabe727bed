#!/usr/bin/env bash
# Checks the Helm chart against a real API server, and runs the rendered workloads.
set -euo pipefail
source deploy/local/scratch.sh

helm lint --quiet --strict deploy/helm/postern
start_postgres "$(generate_secret)"
PGDATABASE=postgres SCRATCH=$SCRATCH node --test tests/cluster/chart.test.js
