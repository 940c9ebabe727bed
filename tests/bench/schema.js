// Draws the benchmark's schema: customers with integer, text and UUID keys, their
// orders, order lines with a composite key, an event table and wide documents.
import { createHash } from "node:crypto";

export const CUSTOMER_COUNT = 50000;
export const ORDER_COUNT = 400000;
export const DOCUMENT_COUNT = 1000;

export function formatUuid(number) {
  const hex = createHash("md5").update(String(number)).digest("hex");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function buildSql(names, codePrefix, random) {
  const {
    customers,
    orders,
    lines,
    events,
    code,
    owner,
    total,
    placed,
    scope,
    hidden,
  } = names;
  const integerType = random.pick(["int", "bigint"]);
  const common = `${scope} int NOT NULL DEFAULT 1, ${hidden} text`;
  const wideColumns = Array.from(
    { length: 30 },
    (_, i) =>
      `n * ${i}.5 AS n${i}, md5((n + ${i})::text) AS t${i}, now() AS d${i}`,
  );
  return `
    CREATE TABLE ${customers} (id ${integerType} PRIMARY KEY, ${code} ${random.pick(["text", "varchar(24)"])} NOT NULL UNIQUE,
      public_id uuid NOT NULL UNIQUE, name text, balance numeric(12, 2), joined date, visits int, ${common});
    INSERT INTO ${customers} SELECT n, '${codePrefix}' || n, md5(n::text)::uuid, 'Customer ' || n, n % 9000 / 7.0,
      DATE '2020-01-01' + n % 2000, 0, n % 10, 'x' FROM generate_series(1, ${CUSTOMER_COUNT}) n;
    CREATE TABLE ${orders} (id ${integerType} PRIMARY KEY, ${owner} ${integerType} NOT NULL REFERENCES ${customers},
      status text, ${total} numeric(10, 2), ${placed} timestamptz, ${common});
    INSERT INTO ${orders} SELECT n, 1 + n::int8 * 7919 % ${CUSTOMER_COUNT}, (ARRAY['open', 'paid', 'sent'])[1 + n % 3],
      n % 5000 / 9.0, TIMESTAMPTZ '2025-01-01' + n * interval '1 minute', n % 10, 'x' FROM generate_series(1, ${ORDER_COUNT}) n;
    CREATE INDEX ON ${orders} (${random.pick([owner, `${owner}, ${placed} DESC`])});
    CREATE TABLE ${lines} (order_id ${integerType}, line int, quantity int, ${common}, PRIMARY KEY (order_id, line));
    INSERT INTO ${lines} SELECT n, line, 1, n % 10, 'x' FROM generate_series(1, ${CUSTOMER_COUNT}) n, generate_series(1, 3) line;
    CREATE TABLE ${events} (id ${random.pick(["bigserial", "bigint GENERATED ALWAYS AS IDENTITY", "uuid DEFAULT gen_random_uuid()"])} PRIMARY KEY,
      ${owner} ${integerType}, kind text, amount numeric(10, 2), due date, request_id uuid, ${common});
    CREATE TABLE documents AS SELECT n AS id, 1 AS ${scope}, 'x' AS ${hidden}, repeat(md5(n::text) || E'"é\\n', 1000) AS body,
      (SELECT jsonb_object_agg(k, jsonb_build_array(k * n, md5(k::text))) FROM generate_series(1, 40) k) AS doc,
      ${wideColumns.join(", ")} FROM generate_series(1, ${DOCUMENT_COUNT}) n;
    ALTER TABLE documents ADD PRIMARY KEY (id);
    VACUUM ANALYZE;
    CHECKPOINT;`;
}

// Every table has an excluded column and a row rule, which each row satisfies.
function buildPosternConfig({
  customers,
  orders,
  lines,
  events,
  scope,
  hidden,
}) {
  const actions = [
    {
      action: "*",
      fields: { exclude: [hidden] },
      policy: { database: `@item.${scope} le @claims.branch` },
    },
  ];
  return {
    "data-source": {
      "database-type": "postgresql",
      "connection-string": "dbname=peers sslmode=disable",
    },
    runtime: {
      host: {
        authentication: {
          jwt: { issuer: "@env('ISSUER')", audience: "bench" },
        },
      },
      mcp: { "sql-tools": true },
      limits: { "calls-per-second": 1000000 },
      roles: { teller: { mode: "full_access" } },
    },
    entities: Object.fromEntries(
      [customers, orders, lines, events, "documents"].map((source) => [
        source,
        { source, permissions: [{ role: "teller", actions }] },
      ]),
    ),
  };
}

function buildToolboxConfig({ customers, code }) {
  const { PGHOST, PGPORT, PGUSER, PGPASSWORD } = process.env;
  return [
    {
      kind: "source",
      name: "pg",
      type: "postgres",
      host: PGHOST,
      port: PGPORT,
      database: "peers",
      user: PGUSER,
      password: PGPASSWORD,
      queryParams: { sslmode: "disable" },
    },
    {
      kind: "tool",
      name: "execute_sql",
      type: "postgres-execute-sql",
      source: "pg",
      description: "Runs SQL.",
    },
    {
      kind: "tool",
      name: "get_customer",
      type: "postgres-sql",
      source: "pg",
      description: "Reads one customer.",
      parameters: [
        { name: "code", type: "string", description: "The customer's key." },
      ],
      statement: `SELECT id, name, balance FROM ${customers} WHERE ${code} = $1`,
    },
  ];
}

export function drawSchema(random) {
  const names = Object.fromEntries(
    Object.entries({
      customers: ["customers", "clients", "members", "accounts"],
      orders: ["orders", "invoices", "bookings", "shipments"],
      lines: ["order_lines", "line_items", "positions"],
      events: ["events", "activities", "ledger_entries"],
      code: ["code", "reference", "handle", "external_ref"],
      owner: ["customer_id", "owner_id", "buyer_id"],
      total: ["total", "gross", "price"],
      placed: ["placed_at", "created_at", "issued_at"],
      scope: ["region", "branch", "store_id"],
      hidden: ["internal_note", "risk_flag", "remarks"],
    }).map(([key, choices]) => [key, random.pick(choices)]),
  );
  const codePrefix = random.pick(["C-", "cus_", "EU/2024/"]);
  return {
    names,
    codePrefix,
    sql: buildSql(names, codePrefix, random),
    posternConfig: buildPosternConfig(names),
    toolboxConfig: buildToolboxConfig(names),
  };
}
