// Times statements whose best query plan depends on a value, after the gateway has
// run them with another value. The baseline keeps the value in the statement's
// text, as E'...', and has a new alias in each call, so it is never prepared.
import { createToolCaller, measureMedian } from "./caller.js";

const call = createToolCaller(process.env.MCP_URL, process.env.MCP_TOKEN);
const cases = [
  { name: "Skewed column", column: "status", values: ["done", "failed"] },
  { name: "Partial index", column: "queue", values: ["bulk", "urgent"] },
  {
    name: "LIKE 'prefix%'",
    column: "name",
    values: ["", "c4ca4"],
    isPrefix: true,
  },
];
let aliasNumber = 0;

console.log(
  "\n| Case | Value | With literals, ms | SQL tool, ms | Typed tool, ms | Worst ratio |\n|---|---|---|---|---|---|",
);
for (const { name, column, values, isPrefix } of cases) {
  const countBySql = (value, prefix = "", alias = "") =>
    call(
      "run_select_query",
      `SELECT count(*) AS count${alias} FROM jobs WHERE ${column} ${isPrefix ? `LIKE ${prefix}'${value}%'` : `= ${prefix}'${value}'`}`,
      /"rows"/,
    );
  const countByFilter = (value) =>
    call(
      "aggregate_records",
      {
        entity: "jobs",
        function: "count",
        field: "*",
        filter: isPrefix
          ? `startswith(${column}, '${value}')`
          : `${column} eq '${value}'`,
      },
      /aggregated/,
    );
  for (const [index, value] of values.entries()) {
    const callCount = index === 0 ? 15 : 101;
    const baseline = await measureMedian(callCount, () =>
      countBySql(value, "E", ++aliasNumber),
    );
    const sql = await measureMedian(callCount, () => countBySql(value));
    const typed = await measureMedian(callCount, () => countByFilter(value));
    const figures = [baseline, sql, typed, Math.max(sql, typed) / baseline];
    console.log(
      `| ${name} | ${index === 0 ? "common" : "rare"} | ${figures.map((figure) => figure.toFixed(2)).join(" | ")} |`,
    );
  }
}
