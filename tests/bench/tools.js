// Times each tool over each transport, one call at a time, on the config in CONFIG.
// MCP_URL serves it, and STATE is a directory for the other processes.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { createToolCaller, buildRequest, post } from "./caller.js";

const { MCP_URL, CONFIG, STATE } = process.env;
const table = { service: "public", resource: "t7" };
const CALLS = [
  ["describe_entities", () => ({ entities: ["t7"] })],
  ["create_record", (id) => ({ entity: "t7", data: { id, name: "new" } })],
  ["read_records", () => ({ entity: "huge", filter: "shelf eq 1" })],
  ["aggregate_records", () => ({ entity: "t7", function: "count" })],
  [
    "update_record",
    (id) => ({ entity: "t7", keys: { id }, fields: { name: "old" } }),
  ],
  ["delete_record", (id) => ({ entity: "t7", keys: { id } })],
  ["execute_entity", (n) => ({ entity: "twice", parameters: { n } })],
  [
    "run_select_query",
    (id) => ({ sql: `SELECT * FROM huge WHERE id = ${id}` }),
  ],
  [
    "validate_select_query",
    (id) => ({ sql: `SELECT * FROM huge LIMIT ${id}` }),
  ],
  [
    "run_mutation_query",
    (id) => ({ sql: `INSERT INTO t8 (id, name) VALUES (${id}, '')` }),
  ],
  ["run_lifecycle_operation", (n) => ({ sql: `EXEC twice @n = ${n}` })],
  ["server_info", () => ({})],
  ["list_providers", () => ({})],
  ["list_services", () => ({})],
  ["list_resources", () => ({ service: "public" })],
  ["list_methods", () => table],
  ["describe_resource", () => table],
  ["describe_method", () => ({ ...table, method: "select" })],
  ["reload_credentials", () => ({})],
  ["query_library_search", () => ({ intent: "count shelves" })],
  ["query_library_get", () => ({ id: "shelves" })],
];

const postLegacyRequest = (method, params, headers) =>
  post(
    MCP_URL,
    headers,
    JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
  );
const { headers } = await postLegacyRequest("initialize", {
  protocolVersion: "2025-11-25",
});
const session = { "Mcp-Session-Id": headers["mcp-session-id"] };
const stdio = spawn("bin/postern", [
  "stdio",
  "-c",
  CONFIG,
  "--state-dir",
  STATE,
]);
const lines = createInterface(stdio.stdout);
const callModernTool = createToolCaller(MCP_URL, "");
const TRANSPORTS = [
  (name, toolArguments) => callModernTool(name, toolArguments, /result/),
  async (name, toolArguments) =>
    (
      await postLegacyRequest(
        "tools/call",
        { name, arguments: toolArguments },
        session,
      )
    ).body,
  async (name, toolArguments) => {
    stdio.stdin.write(
      `${buildRequest("tools/call", { name, arguments: toolArguments })}\n`,
    );
    return (await once(lines, "line"))[0];
  },
];

async function measureMedian(count, operation) {
  const times = [];
  while (times.length < count) {
    const start = performance.now();
    await operation(times.length);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[count >> 1].toFixed(1);
}

console.log(
  "\n| Median ms with 2,000 tables | HTTP, 2026-07-28 | HTTP, 2025-11-25 | stdio |\n|---|---|---|---|",
);
for (const [name, buildArguments] of CALLS) {
  const medians = [];
  for (const callTool of TRANSPORTS) {
    medians.push(
      await measureMedian(51, async (n) =>
        assert.doesNotMatch(
          await callTool(name, buildArguments(1 + n + 100 * medians.length)),
          /"isError"|"error":/,
        ),
      ),
    );
  }
  console.log(`| \`${name}\` | ${medians.join(" | ")} |`);
}
stdio.stdin.end();

console.log("\n| Command, with 2,000 tables | Median ms |\n|---|---|");
for (const commandArguments of [
  ["validate"],
  ["explain", "--sql", "TABLE t7"],
  ["configure", "--runtime.mcp.render", "markdown"],
]) {
  const time = await measureMedian(5, () =>
    execFileSync("bin/postern", [...commandArguments, "-c", CONFIG]),
  );
  console.log(`| \`postern ${commandArguments[0]}\` | ${time} |`);
}
