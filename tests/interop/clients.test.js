// Tests every mode and query class through each official client and transport.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { connect, LIBRARIES, POSTERN, psql, TRANSPORTS } from "./clients.js";

const MODES = ["read_only", "safe", "delete_safe", "full_access"];
const CLASSES = {
  select: {
    sql: "SELECT count(*) FROM film",
    verdicts: ["allow", "allow", "allow", "allow"],
  },
  mutation_create: {
    sql: "INSERT INTO category (name) VALUES ('marked')",
    verdicts: ["refuse", "ask", "allow", "allow"],
    change: 1,
  },
  mutation_delete: {
    sql: "DELETE FROM category WHERE category_id = (SELECT max(category_id) FROM category)",
    verdicts: ["refuse", "ask", "ask", "allow"],
    change: -1,
  },
  lifecycle: {
    sql: "CALL add_category()",
    verdicts: ["refuse", "ask", "ask", "allow"],
    change: 1,
  },
  unknown: {
    sql: "DROP TABLE category CASCADE",
    verdicts: ["refuse", "refuse", "refuse", "refuse"],
  },
};
// Each elicitation response, and the approval outcome that it produces.
const APPROVAL_RESPONSES = [
  [{ action: "accept", content: { approve: true } }, "accepted"],
  [{ action: "accept", content: { approve: false } }, "declined"],
  [{ action: "decline" }, "declined"],
  [{ action: "cancel" }, "cancelled"],
  [undefined, "unavailable"],
];

psql(`CREATE PROCEDURE add_category() LANGUAGE sql
        AS $$INSERT INTO category (name) VALUES ('marked')$$;
      INSERT INTO category (name) SELECT 'spare' FROM generate_series(1, 100)`);
const countCategories = () => Number(psql("SELECT count(*) FROM category"));

function createServerOptions(mode) {
  const state = mkdtempSync(`${process.env.SCRATCH}/state-`);
  return {
    flags: ["--dsn", "dbname=pagila", "--mode", mode, "--state-dir", state],
    readLastRecord: () =>
      JSON.parse(
        execFileSync(POSTERN, [
          "audit",
          "export",
          "--phase",
          "outcome",
          "--state-dir",
          state,
        ])
          .toString()
          .trim()
          .split("\n")
          .at(-1),
      ),
  };
}

async function checkMode(t, library, start, mode) {
  const { flags, readLastRecord } = createServerOptions(mode);
  const makeTransport = await start(t, library, flags);
  for (const [response, approvalOutcome] of APPROVAL_RESPONSES) {
    let prompts = [];
    const respond = ({ params }) => (prompts.push(params.message), response);
    const client = await connect(
      t,
      library,
      makeTransport(),
      response && respond,
    );
    for (const [name, { sql, verdicts, change }] of Object.entries(CLASSES)) {
      const verdict = verdicts[MODES.indexOf(mode)];
      const shouldExecute =
        verdict === "allow" ||
        (verdict === "ask" && approvalOutcome === "accepted");
      const caseLabel = `${name}, ${approvalOutcome}`;
      const before = countCategories();
      prompts = [];
      const result = await library
        .call(client, { name: "run_mutation_query", arguments: { sql } })
        .catch((error) => {
          // MCP 2026-07-28 has a protocol error for a missing capability.
          assert.equal(error.code, -32021, error.message);
          return { isError: true, content: [{ text: error.message }] };
        });
      assert.equal(!result.isError, shouldExecute, caseLabel);
      assert.equal(
        countCategories() - before,
        shouldExecute ? (change ?? 0) : 0,
        caseLabel,
      );
      assert.equal(
        prompts.length,
        verdict === "ask" && response ? 1 : 0,
        caseLabel,
      );
      assert.ok(prompts.every((text) => text.endsWith(sql)));
      assert.doesNotMatch(result.content[0].text, /full_access/);
      assert.partialDeepStrictEqual(readLastRecord(), {
        query_class: name,
        client: "interop/1",
        decision: {
          allow: "allow",
          ask: `needs_approval_${approvalOutcome}`,
          refuse: "refuse_immediate",
        }[verdict],
      });
    }
    await client.close();
  }
}

async function checkReads(t, library, start) {
  const makeTransport = await start(
    t,
    library,
    createServerOptions("safe").flags,
  );
  const client = await connect(t, library, makeTransport());
  assert.equal(client.getProtocolEra?.() ?? "modern", "modern");
  const call = (name, args, options) =>
    library.call(client, { name, arguments: args }, options);
  const callTypedTool = async (name, args) =>
    JSON.parse((await call(name, args)).content[0].text);

  assert.equal((await client.listTools()).tools.length, 21);
  assert.equal((await call("server_info", {})).structuredContent.mode, "safe");
  const { entities } = await callTypedTool("describe_entities", {
    nameOnly: true,
  });
  assert.ok(entities.some(({ name }) => name === "film_list"));
  const read = { entity: "actor", select: "actor_id", first: 150 };
  const { after } = (await callTypedTool("read_records", read)).result;
  const rest = await callTypedTool("read_records", { ...read, after });
  assert.equal(rest.result.value.length, 50);
  const sql = "SELECT title FROM film WHERE film_id = 1";
  assert.deepEqual(
    (await call("run_select_query", { sql })).structuredContent,
    {
      rows: [{ title: "ACADEMY DINOSAUR" }],
    },
  );

  const waitForActiveQueries = async (count) => {
    const countSql = `SELECT count(*) FROM pg_stat_activity
      WHERE state = 'active' AND leader_pid IS NULL
        AND query LIKE 'SELECT count(*) AS endless%'`;
    for (let attemptCount = 0; psql(countSql) !== count; attemptCount++) {
      assert.ok(
        attemptCount < 500,
        `Timed out waiting for ${count} active queries`,
      );
      await sleep(20);
    }
  };
  const controller = new AbortController();
  const slowCall = call(
    "run_select_query",
    { sql: "SELECT count(*) AS endless FROM rental a, rental b, rental c" },
    { signal: controller.signal },
  );
  await waitForActiveQueries("1");
  controller.abort();
  await assert.rejects(slowCall);
  await waitForActiveQueries("0");
}

for (const [libraryName, library] of Object.entries(LIBRARIES)) {
  for (const [transportName, start] of Object.entries(TRANSPORTS)) {
    const name = `${libraryName} over ${transportName}`;
    test(`${name}: reads and cancellation`, (t) =>
      checkReads(t, library, start));
    for (const mode of MODES) {
      test(`${name}: ${mode}`, (t) => checkMode(t, library, start, mode));
    }
  }
}
