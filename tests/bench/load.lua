-- A wrk script that sends the calls of one file from generator.js, checks each
-- reply, and prints the figures as one line of JSON. It uses the bearer tokens in
-- the file TOKENS in turn, if that variable is set.

local threads = {}
function setup(thread) table.insert(threads, thread) end

local META = '"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",'
  .. '"io.modelcontextprotocol/clientCapabilities":{},'
  .. '"io.modelcontextprotocol/clientInfo":{"name":"wrk","version":"1"}}'
local requests, expected, call_count = {}, "", 0
success_count, failure_count = 0, 0

function init(arguments)
  local tokens = {}
  for token in io.lines(os.getenv("TOKENS") or "/dev/null") do
    table.insert(tokens, "Bearer " .. token)
  end
  local read_line = io.lines(arguments[1])
  local tool = read_line()
  expected = read_line()
  for call in read_line do
    local index = #requests + 1
    requests[index] = wrk.format("POST", nil, {
      ["Content-Type"] = "application/json",
      ["Accept"] = "application/json, text/event-stream",
      ["MCP-Protocol-Version"] = "2026-07-28",
      ["Mcp-Method"] = "tools/call",
      ["Mcp-Name"] = tool,
      ["Authorization"] = tokens[index % math.max(#tokens, 1) + 1],
    }, string.format('{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%s","arguments":%s,%s}}',
      index, tool, call, META))
  end
  call_count = os.time() * 100000
end

function request()
  call_count = call_count + 1
  local text = requests[call_count % #requests + 1]
  local index = text:find("{unique}", 1, true)
  if not index then return text end
  -- The number has the placeholder's length, so Content-Length stays right.
  return text:sub(1, index - 1) .. string.format("%08d", call_count % 1e8) .. text:sub(index + 8)
end

function response(status, _, body)
  if status == 200 and body:find(expected, 1, true) and not body:find('"isError":true', 1, true) then
    success_count = success_count + 1
  else
    if failure_count == 0 then io.stderr:write(status, " ", body:sub(1, 400), "\n") end
    failure_count = failure_count + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"calls_per_s":%f,"failure_count":%d,"p50_ms":%f}',
    threads[1]:get("success_count") / (summary.duration / 1e6),
    threads[1]:get("failure_count") + errors.connect + errors.read + errors.timeout,
    latency:percentile(50) / 1e3))
end
