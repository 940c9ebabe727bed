// Prints the median time of a read and of simple writes, for one client.
import { createToolCaller, measureMedian } from "./caller.js";

const call = createToolCaller(process.env.MCP_URL, process.env.MCP_TOKEN);
const calls = {
  SELECT: (i) =>
    call(
      "run_select_query",
      `SELECT * FROM pgbench_accounts WHERE aid = ${i + 1}`,
      /abalance/,
    ),
  UPDATE: (i) =>
    call(
      "run_mutation_query",
      `UPDATE pgbench_accounts SET abalance = ${i} WHERE aid = ${i + 1}`,
      /UPDATE 1/,
    ),
  "INSERT with RETURNING": (i) =>
    call(
      "run_mutation_query",
      `INSERT INTO pgbench_history (bid, delta) VALUES (1, ${i}) RETURNING delta`,
      /INSERT 0 1/,
    ),
  update_record: (i) =>
    call(
      "update_record",
      { entity: "accounts", keys: { aid: i + 1 }, fields: { abalance: i } },
      /was updated/,
    ),
};
for (const [name, run] of Object.entries(calls))
  console.log(`  ${name}: ${(await measureMedian(301, run)).toFixed(1)} ms`);
