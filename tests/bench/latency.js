// Sends 1,000 point reads per second concurrently with slow and blocked calls, and prints their
// latency. Then times the start of `postern stdio`.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createToolCaller, buildRequest } from "./caller.js";

const call = createToolCaller(process.env.MCP_URL, process.env.MCP_TOKEN);
function formatPercentile(times, fraction) {
  const sorted = times.toSorted((a, b) => a - b);
  return sorted[Math.floor(times.length * fraction)].toFixed(1);
}

const readAccount = (key) =>
  call(
    "run_select_query",
    `select aid, abalance from pgbench_accounts where aid = ${key}`,
    /"abalance":/,
  );
// Warm-up: opens the pooled connections and flushes dirty pages.
await Promise.all(
  Array.from({ length: 32 }, () =>
    call("run_select_query", "select pg_sleep(0.1)", /"rows"/),
  ),
);
for (let key = 1; key < 2000; key++) await readAccount(key);
execFileSync("sync");
const lockHolder = spawn(
  "psql",
  [
    "bench",
    "-c",
    "UPDATE pgbench_accounts SET bid = bid WHERE aid = 1; SELECT pg_sleep(5.5)",
  ],
  { stdio: "ignore" },
);
const backgroundTasks = [once(lockHolder, "exit")];
await sleep(300);
backgroundTasks.push(
  call(
    "run_mutation_query",
    "update pgbench_accounts set abalance = 0 where aid = 1",
    /UPDATE 1/,
  ),
);
for (let i = 0; i < 8; i++)
  backgroundTasks.push(
    call("run_select_query", "select pg_sleep(5)", /"rows"/),
  );
const reads = [];
for (const start = performance.now(); reads.length < 5000; await sleep(1)) {
  while (reads.length < performance.now() - start) {
    // Measures from the scheduled time to avoid coordinated omission.
    const scheduledTime = start + reads.length;
    reads.push(
      readAccount(1 + ((reads.length * 7919) % 990000)).then(
        () => performance.now() - scheduledTime,
      ),
    );
  }
}
const times = await Promise.all(reads);
await Promise.all(backgroundTasks);
console.log(
  `Reads concurrent with slow calls: median ${formatPercentile(times, 0.5)} ms, p99 ${formatPercentile(times, 0.99)} ms`,
);

const pagila = "../shared/data/pagila/pagila-schema.sql";
if (existsSync(pagila)) {
  execFileSync("createdb", ["pagila"]);
  execFileSync("psql", ["-qX", "pagila", "-f", pagila]);
  const startupTimes = [];
  while (startupTimes.length < 11) {
    const start = performance.now();
    const server = spawn("bin/postern", [
      "stdio",
      "--dsn",
      "dbname=pagila",
      "--state-dir",
      `${process.env.STATE}/stdio`,
    ]);
    server.stdin.write(`${buildRequest("tools/list")}\n`);
    assert.match(String(await once(server.stdout, "data")), /read_records/);
    startupTimes.push(performance.now() - start);
    server.stdin.end();
    await once(server, "exit");
  }
  console.log(
    `From starting postern stdio on Pagila to its tool list: median ${formatPercentile(startupTimes, 0.5)} ms`,
  );
}
