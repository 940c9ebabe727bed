// Measures the gateway at MCP_URL, whose process is GATEWAY_PID, under input over
// its limits, under overload, and over SOAK_MINUTES.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createToolCaller } from "./caller.js";

const { MCP_URL, POSTERN_TOKEN, GATEWAY_PID, SOAK_MINUTES = 20 } = process.env;
const call = createToolCaller(MCP_URL, POSTERN_TOKEN);
const runSelect = (sql, expected) => call("run_select_query", sql, expected);
const readMemoryMegabytes = (field) =>
  Math.round(
    readFileSync(`/proc/${GATEWAY_PID}/status`, "utf8").match(
      `${field}:\\s*(\\d+)`,
    )[1] / 1024,
  );
const printTableHeader = (...columns) =>
  console.log(
    `\n| ${columns.join(" | ")} |\n${"|---".repeat(columns.length)}|`,
  );
const printTableRow = (...cells) => console.log(`| ${cells.join(" | ")} |`);

// Sends calls at a steady rate, without waiting for responses (open loop).
async function sendAtRate(perSecond, seconds, send) {
  const inFlight = new Set();
  let sent = 0;
  for (
    const start = performance.now();
    sent < perSecond * seconds;
    await sleep(2)
  ) {
    while (
      sent <
      (perSecond * Math.min(seconds * 1000, performance.now() - start)) / 1000
    ) {
      const reply = send(sent++).then(() => inFlight.delete(reply));
      inFlight.add(reply);
    }
  }
  await Promise.all(inFlight);
}

// Pool capacity is 240 calls/s: 12 connections at 50 ms per call.
printTableHeader(
  "Offered, calls/s",
  "Served, calls/s",
  "Median ms of a refusal",
  "Median ms when served",
  "MB",
);
for (const rate of [120, 240, 2400, 2400, 2400, 120]) {
  const times = { served: [], refused: [] };
  const start = performance.now();
  await sendAtRate(rate, 6, async () => {
    const sent = performance.now();
    const reply = await runSelect(
      "SELECT pg_sleep(0.05)",
      /"rows"|Retry later/,
    );
    times[reply.includes("Retry later") ? "refused" : "served"].push(
      performance.now() - sent,
    );
  });
  const formatMedian = (list) =>
    list.sort((a, b) => a - b)[list.length >> 1]?.toFixed(0) ?? "";
  printTableRow(
    rate,
    Math.round((1000 * times.served.length) / (performance.now() - start)),
    formatMedian(times.refused),
    formatMedian(times.served),
    readMemoryMegabytes("VmRSS"),
  );
}

if (SOAK_MINUTES > 0) {
  printTableHeader("Minute, at 100 mixed calls/s", "MB", "Descriptors");
  const requestSenders = [
    (n) =>
      runSelect(`SELECT * FROM soak WHERE id = ${1 + (n % 999)}`, /"rows"/),
    (n) => runSelect(`SELECT id AS a${n} FROM soak LIMIT 50`, /"rows"/),
    (n) => runSelect(`SELECT nope${n} FROM soak`, /42703/),
    (n) =>
      call(
        "read_records",
        { entity: "soak", filter: `id gt ${n % 900}`, first: 5 },
        /value/,
      ),
    (n) =>
      call(
        "run_mutation_query",
        `UPDATE soak SET n = ${n} WHERE id = ${1 + (n % 999)}`,
        /UPDATE 1/,
      ),
    (n) =>
      call("run_mutation_query", `DELETE FROM soak WHERE id = ${n}`, /-32021/),
    () =>
      fetch(MCP_URL, { method: "POST", headers: { connection: "close" } }).then(
        (reply) => reply.text(),
      ),
  ];
  for (let minute = 1; minute <= SOAK_MINUTES; minute++) {
    await sendAtRate(100, 60, (n) =>
      requestSenders[n % requestSenders.length](minute * 6000 + n),
    );
    printTableRow(
      minute,
      readMemoryMegabytes("VmRSS"),
      readdirSync(`/proc/${GATEWAY_PID}/fd`).length,
    );
  }
}

// The chart's memory limit. RLIMIT_DATA counts reserved memory, not only resident memory.
execFileSync("prlimit", [`--data=${1 << 30}`, "--pid", GATEWAY_PID]);
printTableHeader("Input", "ms until refused", "Peak MB so far");
for (const [limit, toolArguments] of [
  ["max-json-depth", { sql: JSON.parse("[".repeat(2000) + "]".repeat(2000)) }],
  ["max-request-kb", " ".repeat(5 << 20)],
  ["max-sql-kb", `SELECT ${"1,".repeat(1_900_000)}1`],
  ["max-statements", "SELECT 1;".repeat(100_000)],
  ["max-sql-depth", `SELECT 1${"+1".repeat(500_000)}`],
  [
    "max-response-kb",
    "SELECT repeat('x', 500) FROM generate_series(1, 2000000)",
  ],
]) {
  const start = performance.now();
  await runSelect(toolArguments, new RegExp(limit));
  printTableRow(
    `Past ${limit}`,
    Math.round(performance.now() - start),
    readMemoryMegabytes("VmHWM"),
  );
}
