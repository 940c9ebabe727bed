#!/usr/bin/env bash
# Starts the sample shop and the gateway, and runs sample tool calls. Fails
# if a call has an unexpected result.
set -euo pipefail
source deploy/local/scratch.sh

print_heading() { printf '\n== %s\n\n' "$1"; }

# call_tool TOOL SQL [EXTRA_PARAMS]: prints the result of one tools/call.
call_tool() {
  jq -n --arg tool "$1" --arg sql "$2" --argjson extra_params "${3:-null}" '{
    jsonrpc: "2.0", id: 1, method: "tools/call",
    params: ({name: $tool, arguments: {sql: $sql}, _meta: {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientCapabilities": {elicitation: {}},
      "io.modelcontextprotocol/clientInfo": {name: "demo", version: "1"}
    }} + $extra_params)}' |
    curl -sS --noproxy '*' --data-binary @- "$MCP_URL" \
      -H 'Content-Type: application/json' -H 'MCP-Protocol-Version: 2026-07-28' \
      -H 'Mcp-Method: tools/call' -H "Mcp-Name: $1" | jq -e .result
}

# Prints the text of a result, which must satisfy the jq condition $1.
print_result() { jq -er "select($1) | .content[0].text"; }

start_postgres "$(generate_secret)"
login_password=$(generate_secret)
createdb shop
psql -qX -v ON_ERROR_STOP=1 shop <<SQL
\set password $login_password
\i deploy/demo/shop.sql
SQL
export SHOP_DSN=postgres://gateway:$login_password@$PGHOST:$PGPORT/shop
config=$PWD/deploy/demo/dab-config.json
state=$SCRATCH/state
start_postern -c "$config" --state-dir "$state"

print_heading 'The agent reads'
sql='SELECT p.name, sum(o.quantity) AS sold, p.stock
FROM orders o JOIN products p ON p.id = o.product_id
GROUP BY p.id ORDER BY p.stock LIMIT 3'
printf '%s\n\n' "$sql"
call_tool run_select_query "$sql" | print_result '.isError | not'

print_heading 'It tries a write that its role does not allow'
sql='DELETE FROM customers'
printf '%s\n\n' "$sql"
call_tool run_mutation_query "$sql" | print_result '.isError'

print_heading 'It tries one that is allowed, and requires approval'
sql="UPDATE products SET stock = stock + 50 WHERE name = 'Oolong, 100 g' RETURNING name, stock"
approval_request=$(call_tool run_mutation_query "$sql")
jq -er '.inputRequests.approval.params.message' <<<"$approval_request"
printf '\nThe demo answers: approve.\n\n'
approval_response=$(jq '{requestState, inputResponses:
  {approval: {action: "accept", content: {approve: true}}}}' <<<"$approval_request")
call_tool run_mutation_query "$sql" "$approval_response" | print_result '.structuredContent.rows[0].stock == 53'

print_heading 'The audit log has every step, and none of the rows'
bin/postern audit export --state-dir "$state" |
  jq -c 'select(.phase != "review") | {seq, phase, decision, outcome, row_count, sql: (.sql[:28] + "…")} | del(.[] | nulls)'

print_heading 'Connect your own agent'
cat <<TEXT
Claude Code:
  claude mcp add --transport http shop $MCP_URL

A client that is set up in JSON:
  {"mcpServers": {"shop": {"type": "http", "url": "$MCP_URL"}}}

The audit console, by a link that signs you in once:
  $CONSOLE_LINK

Another link:
  $PWD/bin/postern audit link ${CONSOLE_LINK%/*} --state-dir $state

The log at a terminal:
  $PWD/bin/postern audit search --state-dir $state

TEXT
if [[ -t 0 && -t 1 ]]; then
  echo 'Serving. Ctrl-C stops it and deletes the shop.'
  wait "${SERVER_PIDS[-1]}"
else
  echo 'There is no terminal, so the demo stops here. At one, it keeps serving.'
fi
