// The benchmark's workloads. drawSpelling() returns a function that gives the
// arguments of one call, with new values each time.
import {
  CUSTOMER_COUNT,
  DOCUMENT_COUNT,
  ORDER_COUNT,
  formatUuid,
} from "./schema.js";

const KEYWORD = /\b[A-Z]{2,}\b(?![/-])/g;

export function listWorkloads({ names, codePrefix }, { nextInt, pick }) {
  const { customers, orders, lines, events, code, owner, total, placed } =
    names;
  const drawId = () => nextInt(1, CUSTOMER_COUNT);
  const drawCode = () => `'${codePrefix}${drawId()}'`;
  const drawUuid = () => `'${formatUuid(drawId())}'`;
  const drawDate = () => `'2024-0${nextInt(1, 9)}-${nextInt(10, 28)}'`;
  const drawDecimal = () => `${nextInt(1, 500)}.${nextInt(10, 99)}`;

  // `drawBuilder` picks a function that returns a statement's clauses. A spelling
  // adds a layout, a keyword case, a comment and a semicolon.
  function spell(drawBuilder) {
    return () => {
      const buildClauses = drawBuilder();
      const separator = pick([" ", "\n", "\n  "]);
      const isLowerCase = pick([true, false]);
      const drawComment = pick([
        () => "",
        () => "",
        () => "/* support request */ ",
        () => `-- ticket ${drawId()}\n`,
      ]);
      const end = pick(["", ";"]);
      return () => {
        const sql = buildClauses().join(separator);
        return {
          sql:
            drawComment() +
            (isLowerCase
              ? sql.replace(KEYWORD, (word) => word.toLowerCase())
              : sql) +
            end,
        };
      };
    };
  }

  function spellCustomerRead(conditionBuilders) {
    return spell(() => {
      const alias = pick(["", "c", "cust"]);
      const prefix = alias && `${alias}.`;
      const columns = pick([
        `${prefix}*`,
        `${prefix}id, ${prefix}name, ${prefix}balance`,
        `name AS customer, balance, joined`,
      ]);
      const buildCondition = pick(conditionBuilders);
      const limit = pick([[], [], ["LIMIT 20"]]);
      return () => [
        `SELECT ${columns}`,
        `FROM ${customers} ${alias}`,
        `WHERE ${buildCondition(prefix)}`,
        ...limit,
      ];
    });
  }

  const textKeyRead = {
    expected: "Customer ",
    drawSpelling: spellCustomerRead([
      (prefix) => `${prefix}${code} = ${drawCode()}`,
      (prefix) => `${drawCode()} = ${prefix}${code}`,
      (prefix) =>
        `${prefix}${code} = ${drawCode()} AND joined < DATE '2030-0${nextInt(1, 9)}-01'`,
      (prefix) => `${prefix}public_id = ${drawUuid()}::uuid`,
    ]),
  };

  const spellRange = (rowCount) =>
    spell(() => {
      const buildCondition = pick([
        (first) => `id BETWEEN ${first} AND ${first + rowCount - 1}`,
        (first) => `id >= ${first} AND id < ${first + rowCount}`,
        (first) => `id BETWEEN ${first} AND ${first} + ${rowCount - 1}`,
      ]);
      const order = pick([[], ["ORDER BY id"]]);
      return () => [
        `SELECT id, status, ${total}`,
        `FROM ${orders}`,
        `WHERE ${buildCondition(nextInt(1, ORDER_COUNT - rowCount))}`,
        ...order,
      ];
    });

  const spellDocuments = (columns, rowCount) =>
    spell(() => () => {
      const first = nextInt(1, DOCUMENT_COUNT - rowCount);
      return [
        `SELECT ${columns}`,
        "FROM documents",
        `WHERE id BETWEEN ${first} AND ${first + rowCount - 1}`,
      ];
    });

  const drawList = (drawValue) =>
    Array.from({ length: nextInt(3, 6) }, drawValue).join(", ");
  const mutation = { tool: "run_mutation_query", target: 2 };
  const update = { ...mutation, expected: "UPDATE 1", peerExpected: "content" };

  return [
    { name: "Read by a text key", target: 2, ...textKeyRead },
    {
      name: "Latest five rows of one customer",
      target: 2,
      expected: total,
      drawSpelling: spell(() => {
        const columns = pick(["*", `o.id, o.${total}, o.${placed}`]);
        const buildFilter = pick([
          () => [],
          () => [`AND o.${placed} >= ${drawDate()}`],
        ]);
        return () => [
          `SELECT ${columns}`,
          `FROM ${orders} o`,
          `WHERE o.${owner} = ${drawId()}`,
          ...buildFilter(),
          `ORDER BY o.${placed} DESC`,
          "LIMIT 5",
        ];
      }),
    },
    {
      name: "Join, CASE and GROUP BY",
      target: 2,
      expected: "order_count",
      drawSpelling: spell(() => {
        const buildClass = pick([
          () =>
            `CASE WHEN o.${total} > ${drawDecimal()} THEN 'large' ELSE 'small' END`,
          () => "CASE o.status WHEN 'open' THEN 'pending' ELSE 'closed' END",
        ]);
        const buildKey = pick([
          () => `c.${code} = ${drawCode()}`,
          () => `c.id = ${drawId()}`,
        ]);
        const join = pick(["JOIN", "INNER JOIN", "LEFT JOIN"]);
        return () => [
          `SELECT c.name, ${buildClass()} AS class, COUNT(*) AS order_count, SUM(o.${total}) AS revenue`,
          `FROM ${customers} c`,
          `${join} ${orders} o ON o.${owner} = c.id`,
          `WHERE ${buildKey()}`,
          "GROUP BY 1, 2",
        ];
      }),
    },
    {
      name: "IN list",
      target: 2,
      expected: "Customer ",
      drawSpelling: spellCustomerRead([
        (prefix) => `${prefix}id IN (${drawList(drawId)})`,
        (prefix) => `${prefix}${code} IN (${drawList(drawCode)})`,
        (prefix) => `${prefix}public_id IN (${drawList(drawUuid)})`,
      ]),
    },
    {
      name: "Integer key, with the literal left of =",
      target: 2,
      expected: "quantity",
      drawSpelling: spell(() =>
        pick([
          () => [
            "SELECT l.*",
            `FROM ${lines} l`,
            `WHERE ${drawId()} = l.order_id AND ${nextInt(1, 3)} = l.line`,
          ],
          () => [
            "SELECT name, visits AS quantity",
            `FROM ${customers} AS c`,
            `WHERE ${drawId()} = c.id`,
          ],
        ]),
      ),
    },
    {
      name: "Typed read",
      target: 2,
      tool: "read_records",
      peerTool: "get_customer",
      expected: "Customer ",
      drawSpelling: () => () => {
        const key = drawCode();
        return {
          postern: {
            entity: customers,
            select: "id,name,balance",
            filter: `${code} eq ${key}`,
          },
          toolbox: { code: key.slice(1, -1) },
        };
      },
    },
    {
      name: "INSERT with RETURNING",
      ...mutation,
      expected: "amount",
      drawSpelling: spell(() => {
        const outputs = pick(["*", "id, amount"]);
        const dateType = pick(["", "DATE "]);
        return () => [
          `INSERT INTO ${events} (${owner}, kind, amount, due, request_id)`,
          `VALUES (${drawId()}, '${pick(["refund", "fee", "credit"])}', ${drawDecimal()}, ${dateType}${drawDate()}, ${drawUuid()})`,
          `RETURNING ${outputs}`,
        ];
      }),
    },
    {
      name: "UPDATE by a text key",
      ...update,
      drawSpelling: spell(() => {
        const buildAssignments = pick([
          () => `balance = balance + ${drawDecimal()}`,
          () => `name = 'Customer ${drawId()}', joined = ${drawDate()}`,
        ]);
        return () => [
          `UPDATE ${customers}`,
          `SET ${buildAssignments()}`,
          `WHERE ${code} = ${drawCode()}`,
        ];
      }),
    },
    {
      name: "UPDATE by an integer key",
      ...update,
      drawSpelling: spell(() =>
        pick([
          () => [
            `UPDATE ${customers} c`,
            "SET visits = c.visits + 1",
            `WHERE c.id = ${drawId()}`,
          ],
          () => [
            `UPDATE ${lines}`,
            `SET quantity = ${nextInt(1, 9)}`,
            `WHERE order_id = ${drawId()} AND line = ${nextInt(1, 3)}`,
          ],
        ]),
      ),
    },
    {
      name: "100 rows",
      target: 3,
      expected: total,
      drawSpelling: spellRange(100),
    },
    {
      name: "10,000 rows",
      target: 5,
      connections: 4,
      expected: total,
      drawSpelling: spellRange(10000),
    },
    {
      name: "Read by a text key, 4 clients",
      target: 1.5,
      connections: 4,
      ...textKeyRead,
    },
    { name: "One client", target: 1, connections: 1, ...textKeyRead },
    {
      // The load script replaces {unique} in each call.
      name: "Shapes that never repeat",
      target: 1,
      expected: "Customer ",
      drawSpelling: spell(() =>
        pick([
          () => [
            "SELECT name AS n{unique}, balance",
            `FROM ${customers}`,
            `WHERE ${code} = ${drawCode()}`,
          ],
          () => [
            `SELECT c.name, SUM(o.${total}) AS s{unique}`,
            `FROM ${customers} c JOIN ${orders} o ON o.${owner} = c.id`,
            `WHERE c.id = ${drawId()}`,
            "GROUP BY c.name",
          ],
        ]),
      ),
    },
    {
      name: "10 rows of 90 columns",
      target: "none",
      expected: "d29",
      drawSpelling: spellDocuments(
        Array.from({ length: 30 }, (_, i) => `n${i}, t${i}, d${i}`).join(", "),
        10,
      ),
    },
    {
      name: "10 jsonb documents",
      target: "none",
      expected: "c4ca",
      drawSpelling: spellDocuments("doc", 10),
    },
    {
      name: "A text of 36 KB",
      target: "none",
      expected: "body",
      drawSpelling: spellDocuments("body", 1),
    },
    {
      name: "100,000 rows",
      target: "none",
      connections: 2,
      expected: total,
      drawSpelling: spellRange(100000),
    },
  ];
}
