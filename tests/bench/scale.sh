# shellcheck shell=bash
# Times start-up and discovery with 2,000 tables, and late pages of a large
# table. bench.sh sources it, with PostgreSQL running.

createdb wide
psql -qX wide <<'SQL'
SELECT format('CREATE TABLE t%s (id int PRIMARY KEY, name text NOT NULL, made date,
  price numeric, tags text[], doc jsonb, parent int REFERENCES t%s)', n, (n + 1) / 2)
FROM generate_series(1, 2000) n \gexec
CREATE TABLE huge AS SELECT n AS id, n % 3 AS shelf, md5(n::text) AS name,
  CASE WHEN n % 10 > 0 THEN date '2020-01-01' + n % 2000 END AS made
FROM generate_series(1, 1000000) n;
ALTER TABLE huge ADD PRIMARY KEY (id);
CREATE INDEX ON huge (made, id);
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT 2 * n';
VACUUM ANALYZE;
SQL

# call_tool TOOL ARGUMENTS: prints the duration in seconds, and writes the result to $SCRATCH/result.
call_tool() {
  jq -nc --arg tool "$1" --argjson arguments "$2" '{jsonrpc: "2.0", id: 1, method: "tools/call",
    params: {name: $tool, arguments: $arguments, _meta: {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientCapabilities": {}}}}' >"$SCRATCH/request"
  curl -s "$MCP_URL" --json "@$SCRATCH/request" -o "$SCRATCH/reply" -w '%{time_total}\n' \
    -H 'MCP-Protocol-Version: 2026-07-28' -H 'Mcp-Method: tools/call' -H "Mcp-Name: $1"
  jq -e '.result.content[0].text | fromjson | select(.status == "success")' \
    "$SCRATCH/reply" >"$SCRATCH/result"
}

# report_median NAME TOOL ARGUMENTS
report_median() {
  for _ in {1..21}; do call_tool "$2" "$3"; done |
    jq -rs --arg name "$1" '"| \($name) | \(sort | .[10] * 10000 | round / 10) |"'
}

echo
echo '| With 2,000 tables | Median ms |'
echo '|---|---|'
mkdir -p "$SCRATCH/library/queries"
echo '{"title": "Count the shelves", "template": "SELECT count(DISTINCT shelf) FROM huge"}' \
  >"$SCRATCH/library/queries/shelves.json"
cat >"$SCRATCH/wide.json" <<'JSON'
{"data-source": {"connection-string": "dbname=wide sslmode=disable"},
 "runtime": {"mcp": {"sql-tools": true, "mode": "full_access", "query-library": "library"},
             "limits": {"calls-per-second": 100000}},
 "entities": {"twice": {"source": {"object": "twice", "type": "stored-procedure"},
                        "permissions": [{"role": "anonymous", "actions": ["*"]}]}},
 "autoentities": {"all": {"patterns": {"name": "{object}"},
                          "permissions": [{"role": "anonymous", "actions": ["*"]}]}}}
JSON
start_time=$(date +%s%3N)
start_postern --split -c "$SCRATCH/wide.json" --state-dir "${state:?}"
curl -sf "${MCP_URL%/mcp}/readyz" >/dev/null
echo "| From the start until ready (one run) | $(($(date +%s%3N) - start_time)) |"
report_median 'describe_entities, names only' describe_entities '{"nameOnly": true}'
report_median 'describe_entities, all of it' describe_entities '{}'
for order in id made; do
  read_page="{\"entity\": \"huge\", \"orderby\": [\"$order\"]"
  report_median "Page 1 of a million rows, by $order" read_records "$read_page}"
  call_tool read_records "$read_page, \"select\": \"id\", \"first\": 99900}" >/dev/null
  report_median "Page 1,000, by $order" read_records \
    "$read_page, \"after\": $(jq .result.after "$SCRATCH/result")}"
done
CONFIG=$SCRATCH/wide.json STATE=$state/stdio node tests/bench/tools.js
stop_last_server
