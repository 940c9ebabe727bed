// A minimal MCP client for the benchmark's scripts.
import assert from "node:assert/strict";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";

const agent = new Agent({ keepAlive: true, maxFreeSockets: 1024 });
const _meta = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};

export const buildRequest = (method, params) =>
  JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method,
    params: { ...params, _meta },
  });

export async function post(url, extraHeaders, body) {
  const headers = { "Content-Type": "application/json", ...extraHeaders };
  const httpRequest = request(url, { method: "POST", agent, headers }).end(
    body,
  );
  const [response] = await once(httpRequest, "response");
  return { headers: response.headers, body: await text(response) };
}

// Returns a function that calls a tool with SQL or other arguments, and returns the
// response, which must match `expected`.
export const createToolCaller =
  (url, token) => async (name, toolArguments, expected) => {
    const headers = {
      Authorization: `Bearer ${token}`,
      "MCP-Protocol-Version": "2026-07-28",
      "Mcp-Method": "tools/call",
      "Mcp-Name": name,
    };
    const body = buildRequest("tools/call", {
      name,
      arguments:
        typeof toolArguments === "string"
          ? { sql: toolArguments }
          : toolArguments,
    });
    const reply = (await post(url, headers, body)).body;
    assert.match(reply, expected);
    return reply;
  };

// Returns the median duration of `callCount` sequential calls, in milliseconds.
export async function measureMedian(callCount, call) {
  const durations = [];
  for (let i = 0; i < callCount; i++) {
    const start = performance.now();
    await call(i);
    durations.push(performance.now() - start);
  }
  return durations.toSorted((a, b) => a - b)[callCount >> 1];
}
