// Compares the typed tools with psql on Pagila, through each official client.
import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { test } from "node:test";

import { connect, LIBRARIES, psql, TRANSPORTS } from "./clients.js";

// Returns the rows of `from` according to psql, or the SQLSTATE on error.
function queryExpectedRows(from) {
  try {
    return JSON.parse(
      psql(`SELECT coalesce(jsonb_agg(to_jsonb(t)), '[]')
            FROM (SELECT * FROM ${from}) t`),
    );
  } catch (error) {
    return error.stderr.match(/ERROR: +(\w{5})/)[1];
  }
}

// Normalizes the expected differences: order and bytea encoding.
function normalizeRows(rows) {
  if (!Array.isArray(rows)) return rows;
  const normalizeValue = (value) =>
    typeof value === "string" && value.startsWith("\\x")
      ? Buffer.from(value.slice(2), "hex").toString("base64")
      : value;
  return rows
    .map((row) =>
      JSON.stringify(
        Object.keys(row)
          .sort()
          .map((key) => [key, normalizeValue(row[key])]),
      ),
    )
    .sort();
}

const CALLS = {
  _group_concat: [{ arg1: "a", arg2: "b" }],
  film_in_stock: [
    { p_film_id: 1, p_store_id: 1 },
    { p_film_id: 0, p_store_id: 1 },
  ],
  film_not_in_stock: [{ p_film_id: 2, p_store_id: 2 }],
  get_customer_balance: [{ p_customer_id: 1, p_effective_date: "2022-07-01" }],
  group_concat: [{ arg1: "a" }],
  inventory_held_by_customer: [{ p_inventory_id: 9 }, { p_inventory_id: 1 }],
  inventory_in_stock: [{ p_inventory_id: 9 }],
  last_day: [{ arg1: "2024-02-10" }, { arg1: "never" }],
  rewards_report: [
    { min_monthly_purchases: 1, min_dollar_amount_purchased: 0.5 },
    { min_monthly_purchases: 0, min_dollar_amount_purchased: 1 },
  ],
};

function buildInvocationSql(name, parameters) {
  const values = Object.values(parameters).map((value) => `'${value}'`);
  const call = `${name}(${values.join(", ")})`;
  return name === "group_concat" ? `(SELECT ${call}) g` : call;
}

for (const [name, library] of Object.entries(LIBRARIES)) {
  test(`${name}: every table, view and routine matches psql`, async (t) => {
    const state = mkdtempSync(`${process.env.SCRATCH}/state-`);
    const flags = [
      "--dsn",
      "dbname=pagila",
      "--mode",
      "full_access",
      "--state-dir",
      state,
    ];
    const client = await connect(
      t,
      library,
      (await TRANSPORTS.http(t, library, flags))(),
    );
    const call = async (tool, args) => {
      const reply = await library.call(client, { name: tool, arguments: args });
      return JSON.parse(reply.content[0].text);
    };
    const extractSqlstate = (reply) =>
      reply.error.message.match(/SQLSTATE (\w{5})/)[1];
    const readAllPages = async (entity) => {
      const rows = [];
      let after;
      do {
        const page = await call("read_records", { entity, first: 5000, after });
        if (page.error) return extractSqlstate(page);
        rows.push(...page.result.value);
        after = page.result.after;
      } while (after);
      return rows;
    };

    const { entities } = await call("describe_entities", {});
    const relations = entities
      .filter((entity) => !entity.parameters)
      .map((entity) => entity.name);
    assert.deepEqual(
      relations,
      psql(`SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
              AND relkind IN ('r', 'p', 'v', 'm') AND NOT relispartition ORDER BY 1`).split(
        "\n",
      ),
    );
    for (const entity of relations) {
      const rows = queryExpectedRows(entity);
      assert.deepEqual(
        normalizeRows(await readAllPages(entity)),
        normalizeRows(rows),
        entity,
      );
      const countReply = await call("aggregate_records", {
        entity,
        function: "count",
      });
      assert.equal(
        countReply.error
          ? extractSqlstate(countReply)
          : countReply.result[0].count,
        Array.isArray(rows) ? rows.length : rows,
      );
    }

    const routines = entities
      .filter((entity) => entity.parameters)
      .map((entity) => entity.name);
    assert.deepEqual(
      routines.filter((entity) => entity !== "add_category"),
      Object.keys(CALLS),
    );
    for (const [entity, calls] of Object.entries(CALLS)) {
      for (const parameters of calls) {
        const reply = await call("execute_entity", { entity, parameters });
        assert.deepEqual(
          normalizeRows(
            reply.error ? extractSqlstate(reply) : reply.value.value,
          ),
          normalizeRows(
            queryExpectedRows(buildInvocationSql(entity, parameters)),
          ),
          entity,
        );
      }
    }
  });
}
