// Runs the manual's `postern` commands, and checks its configs and links.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import {
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";

const readText = (path) => readFileSync(path, "utf8");
const PAGES = [
  "README.md",
  ...readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const extractCodeBlocks = (page, language) =>
  [
    ...readText(page).matchAll(
      new RegExp("^```" + language + "\n([^]*?)^```", "gm"),
    ),
  ].map((match) => match[1]);

execFileSync("createdb", ["shop"]);
execFileSync("psql", [
  "-qX",
  "-v",
  "ON_ERROR_STOP=1",
  "-v",
  "password=unused",
  "shop",
  "-f",
  "deploy/demo/shop.sql",
]);
execFileSync("createuser", ["app_user"]);
const cwd = mkdtempSync(`${process.env.SCRATCH}/manual-`);
const DSN = "dbname=shop";
const env = {
  ...process.env,
  PATH: `${resolve("bin")}:${process.env.PATH}`,
  XDG_STATE_HOME: cwd,
  DSN,
  SHOP_DSN: DSN,
  ISSUER: "https://id.example.com",
};
// Stdin for each command: a tool call that creates an audit record.
const input = `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "describe_entities" } })}\n`;

const runShell = (line, timeout = 30_000) =>
  spawnSync("bash", ["-c", line], {
    cwd,
    env,
    input,
    encoding: "utf8",
    timeout,
  });

test("each command works, in the manual's order", () => {
  const script = PAGES.flatMap((page) => extractCodeBlocks(page, "sh"))
    .join("")
    .replaceAll("\\\n", "");
  let commandCount = 0;
  for (const line of script.split("\n")) {
    const dsn = line.match(/^export POSTERN_DSN=/);
    if (dsn) env.POSTERN_DSN = DSN;
    if (!line.startsWith("postern ")) continue;
    const localCommand = line
      .replace(/postgres:\/\/\S+/, DSN)
      .replace(/^postern serve/, "$& --port 0");
    const { status, signal, stderr } = runShell(
      `exec ${localCommand}`,
      /serve|--follow/.test(line) ? 2000 : undefined,
    );
    assert.ok(
      status === 0 || (signal === "SIGTERM" && line.includes("--follow")),
      `${line}\n${stderr}`,
    );
    writeFileSync(`${cwd}/audit-service.log`, stderr, { flag: "a" });
    commandCount++;
  }
  assert.ok(commandCount > 10);
});

test("the loader and the JSON Schema accept each config and reject an unknown key", () => {
  const matchesSchema = new AjvJsonSchemaValidator().getValidator(
    JSON.parse(readText("docs/dab-config.schema.json")),
  );
  const validateConfig = (config) => {
    writeFileSync(
      `${cwd}/example.json`,
      JSON.stringify({
        ...config,
        "data-source": { "connection-string": DSN },
      }),
    );
    const { stdout } = spawnSync(
      "postern",
      ["validate", "-c", "example.json", "--json"],
      { cwd, env },
    );
    // The examples' tables need not exist.
    const keyProblems = JSON.parse(stdout).problems.filter((problem) =>
      /^\S+ \S+: /.test(problem),
    );
    return [keyProblems.join(), matchesSchema(config).errorMessage ?? ""];
  };
  for (const text of [
    ...PAGES.flatMap((page) => extractCodeBlocks(page, "jsonc")),
    readText("deploy/demo/dab-config.json"),
    readText("tests/bench/dab-config.json"),
  ]) {
    let fragment = runInNewContext(
      text.startsWith("{") ? `(${text})` : `({${text}})`,
    );
    if (fragment.action)
      fragment = { permissions: [{ role: "r", actions: [fragment] }] };
    if (fragment.permissions)
      fragment = { entities: { orders: { source: "orders", ...fragment } } };
    assert.deepEqual(validateConfig(fragment), ["", ""], text);
  }
  assert.ok(
    validateConfig({ runtime: { mcp: { moed: "safe" } } }).every(
      (problem) => problem !== "",
    ),
  );
  for (const text of PAGES.flatMap((page) => extractCodeBlocks(page, "json")))
    JSON.parse(text);
});

test("the documented minimal grants are sufficient", () => {
  execFileSync("psql", ["-qX", "-v", "ON_ERROR_STOP=1", "shop"], {
    input: extractCodeBlocks("docs/security.md", "sql")[0],
  });
  const { stdout } = runShell(
    `postern explain --dsn '${DSN} user=postern password=secret' --sql 'TABLE orders'`,
  );
  assert.match(stdout, /Verdict: allow/);
});

test("each link target exists", () => {
  const buildAnchor = (heading) =>
    heading
      .replace(/^#+ /, "")
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  for (const page of PAGES) {
    for (const [link, file, anchor] of readText(page).matchAll(
      /\]\((?!http)([^)#]*)#?([^)]*)\)/g,
    )) {
      const target = file ? resolve(dirname(page), file) : page;
      assert.ok(existsSync(target), `${page}: ${link}`);
      if (anchor)
        assert.ok(
          readText(target)
            .match(/^#+ .*/gm)
            .map(buildAnchor)
            .includes(anchor),
          `${page}: ${link}`,
        );
    }
  }
});
