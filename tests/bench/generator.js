// Draws a schema, a config and the calls of each workload from a seed.
//
// Usage: generator.js SEED OUTPUT_DIRECTORY
//
// Writes schema.sql, dab-config.json, toolbox.yaml and workloads.tsv. Each row of
// the latter has a workload's name, its connections, its target and a file prefix.
// The files PREFIX.Postern and PREFIX.Toolbox have a tool's name, a text that each
// reply must contain, and then the arguments of one call on each line.
import { writeFileSync } from "node:fs";
import { createRandom } from "./random.js";
import { drawSchema } from "./schema.js";
import { listWorkloads } from "./workloads.js";

const CALL_COUNT = 20000;
const SPELLING_COUNT = 8;

const [seed, outputDirectory] = process.argv.slice(2);
const writeOutput = (name, text) =>
  writeFileSync(`${outputDirectory}/${name}`, `${text}\n`);

const random = createRandom(seed);
const schema = drawSchema(random);
writeOutput("schema.sql", schema.sql);
writeOutput("dab-config.json", JSON.stringify(schema.posternConfig, null, 2));
writeOutput(
  "toolbox.yaml",
  schema.toolboxConfig.map((part) => JSON.stringify(part)).join("\n---\n"),
);

const rows = listWorkloads(schema, random).map((workload, index) => {
  const spellings = Array.from({ length: SPELLING_COUNT }, () =>
    workload.drawSpelling(),
  );
  const calls = Array.from({ length: CALL_COUNT }, () =>
    random.pick(spellings)(),
  );
  const { tool = "run_select_query", peerTool = "execute_sql" } = workload;
  const writeCalls = (server, header, list) =>
    writeOutput(
      `${index}.${server}`,
      [...header, ...list.map((call) => JSON.stringify(call))].join("\n"),
    );
  writeCalls(
    "Postern",
    [tool, workload.expected],
    calls.map((call) => call.postern ?? call),
  );
  writeCalls(
    "Toolbox",
    [peerTool, workload.peerExpected ?? workload.expected],
    calls.map((call) => call.toolbox ?? call),
  );
  return [
    workload.name,
    workload.connections ?? 32,
    workload.target,
    index,
  ].join("\t");
});
writeOutput("workloads.tsv", rows.join("\n"));
