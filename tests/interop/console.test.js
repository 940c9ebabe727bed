// Tests the audit console in Chromium. SCREENSHOTS is the screenshot output directory.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { connect, LIBRARIES, psql, startServer } from "./clients.js";
import { signToken, startIssuer } from "./issuer.js";

const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
after(() => browser.close());

const ROUTES = [
  "",
  "app.js",
  "style.css",
  "api/me",
  "api/records",
  "api/overview",
  "api/waiting",
  "api/rules",
  "api/export",
  "callback",
];
const MARKUP = `<img src=x onerror="document.title='run'">`;

async function openPage(t) {
  const context = await browser.newContext({
    viewport: { width: 1280, height: 860 },
  });
  t.after(() => context.close());
  const page = await context.newPage();
  page.on("pageerror", (error) => assert.fail(error));
  return page;
}

async function saveScreenshot(page, name) {
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
}

// Connects a client without elicitation support.
async function connectAgent(t, name, url, token) {
  const library = LIBRARIES[name];
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  const client = await connect(
    t,
    library,
    new library.Http(url, { requestInit }),
  );
  return async (sql) =>
    (
      await library.call(client, {
        name: "run_mutation_query",
        arguments: { sql },
      })
    ).content[0].text;
}

const extractLink = (refusal) => refusal.match(/http:\S+/)[0];

for (const name of Object.keys(LIBRARIES)) {
  test(`${name}: approves a write in the console and shows its audit records`, async (t) => {
    const state = mkdtempSync(`${process.env.SCRATCH}/console-`);
    const { url, consoleUrl } = await startServer(t, [
      "--dsn",
      "dbname=pagila",
      "--approval",
      "console",
      "--state-dir",
      state,
    ]);
    const runSql = await connectAgent(t, name, url, "interop-token");
    const sql = `UPDATE address SET address2 = $$${MARKUP}${name}$$ WHERE address_id < 3`;
    const link = extractLink(await runSql(sql));
    await runSql("=1+1");

    for (const route of ROUTES) {
      const response = await fetch(new URL(`/${route}`, link), {
        headers: { Authorization: "Bearer interop-token" },
      });
      assert.equal(response.status, 401, route);
    }
    const page = await openPage(t);
    await page.goto(consoleUrl.href);

    // SameSite cookies treat another port of this host as the same site.
    const other = createServer((request, response) =>
      response.end("<p>Elsewhere"),
    ).listen(0, "127.0.0.1");
    await once(other, "listening");
    t.after(() => other.close().closeAllConnections());
    await page.goto(`http://127.0.0.1:${other.address().port}`);
    const body = JSON.stringify({
      id: new URL(link).searchParams.get("approval"),
      approve: true,
    });
    await page.evaluate(
      ([target, body]) =>
        fetch(target, {
          method: "POST",
          body,
          mode: "no-cors",
          credentials: "include",
        }).catch(() => {}),
      [new URL("/api/answer", link).href, body],
    );
    assert.equal(extractLink(await runSql(sql)), link);

    await page.goto(link);
    const promptText = await page.locator(".question pre").textContent();
    assert.ok(
      promptText.includes("Rows: 2\n") && promptText.endsWith(sql),
      promptText,
    );
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("Approved.").waitFor();
    assert.match(await runSql(sql), /UPDATE 2/);
    assert.equal(
      psql("SELECT address2 FROM address WHERE address_id = 1"),
      MARKUP + name,
    );

    await page.goto(new URL("/", link).href);
    await page.getByText("Chain intact").waitFor();
    assert.equal(await page.locator(".tile.refused strong").textContent(), "3");
    await page.getByLabel("Table").fill("address");
    await page.locator("[name=outcome]").selectOption("ok");
    await page.getByRole("button", { name: "Search" }).click();
    await page.waitForURL(/table=address&outcome=ok/);
    await page.locator("#records a").click();
    await page.getByText("Outcome: ok, 2 rows").waitFor();
    assert.match(
      await page.locator("#steps").textContent(),
      /Asked for approval.*Answer: accepted by os:.*About to run/s,
    );
    assert.equal(await page.locator("img").count(), 0);
    assert.notEqual(await page.title(), "run");

    await page.goto(new URL("/?phase=all", link).href);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: "CSV" }).click(),
    ]);
    const csv = readFileSync(await download.path(), "utf8");
    assert.match(csv, /,"'=\?\+\?",/);
    assert.match(csv, /"review",.*"audit_search"/);
    await page.setViewportSize({ width: 390, height: 800 });
    assert.equal(
      await page.evaluate("document.documentElement.scrollWidth"),
      390,
    );

    const secondPage = await openPage(t);
    await secondPage.goto(consoleUrl.href);
    await secondPage.getByText("has already been used").waitFor();
    await secondPage.context().addCookies(await page.context().cookies());
    const requestSession = () =>
      secondPage.request.get(new URL("/api/me", link).href);
    assert.equal((await requestSession()).status(), 200);
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByText("who are signed in").waitFor();
    assert.equal((await requestSession()).status(), 401);
  });
}

test("shows chain status from a verification started after page load", async (t) => {
  const state = mkdtempSync(`${process.env.SCRATCH}/console-`);
  writeFileSync(
    `${state}/config.json`,
    JSON.stringify({
      "data-source": { "connection-string": "dbname=pagila" },
      runtime: {
        mcp: { "sql-tools": true },
        audit: { "connection-string": "dbname=pagila" },
      },
    }),
  );
  const { url, consoleUrl } = await startServer(t, [
    "-c",
    `${state}/config.json`,
    "--state-dir",
    state,
  ]);
  t.after(() => psql("DROP SCHEMA postern_audit CASCADE"));
  // The log is over 2 MB, so that verifying it takes several steps.
  const runSql = await connectAgent(t, "sdk 1", url, "interop-token");
  for (let i = 0; i < 8; i++)
    await runSql(`SELECT ${i} -- ${"x".repeat(150_000)}`);

  const page = await openPage(t);
  await page.goto(consoleUrl.href);
  await page.getByText("Chain intact").waitFor();
  psql(
    "UPDATE postern_audit.records SET entry = replace(entry, 'SELECT 7', 'SELECT 8')",
  );
  await page.reload();
  const tile = page.locator("#tiles > :last-child");
  assert.match(await tile.textContent(), /^Chain checking/);
  await page.getByText("Chain broken").waitFor();
  assert.match(await tile.textContent(), /Checked at [\d-]+ [\d:]+ UTC/);
});

test("with OIDC, requires a console role and rejects self-approval", async (t) => {
  const userClaims = {};
  const issuer = await startIssuer(t, "RS256", userClaims);
  const state = mkdtempSync(`${process.env.SCRATCH}/console-`);
  const buildEntity = (source) => ({
    source,
    permissions: [{ role: "authenticated", actions: ["*"] }],
  });
  writeFileSync(
    `${state}/config.json`,
    JSON.stringify({
      "data-source": { "connection-string": "dbname=pagila" },
      runtime: {
        host: { authentication: { jwt: { issuer, audience: "mcp" } } },
        mcp: { "sql-tools": true, approval: "second-person" },
        audit: { console: { "client-id": "console" } },
      },
      entities: {
        film: buildEntity("film"),
        customer: buildEntity("customer"),
      },
    }),
  );
  const { url, consoleUrl } = await startServer(t, [
    "-c",
    `${state}/config.json`,
    "--state-dir",
    state,
  ]);
  const token = signToken("RS256", {
    iss: issuer,
    aud: "mcp",
    sub: "agent@example.com",
    uid: "4",
    roles: ["approver"],
    exp: Date.now() / 1000 + 600,
  });
  const runSql = await connectAgent(t, "sdk 1", url, token);
  const sql = "UPDATE film SET rental_duration = 7 WHERE length > 184";
  const link = extractLink(await runSql(sql));

  const authenticate = async (claims, target = link) => {
    Object.assign(userClaims, claims);
    const page = await openPage(t);
    await page.goto(target);
    await page.getByRole("link", { name: "Sign in" }).click();
    await page.waitForURL(
      (address) =>
        address.port === consoleUrl.port && address.pathname !== "/sign-in",
    );
    return page;
  };
  const fetchStatus = (page, route, body) =>
    page.evaluate(
      async ([route, body]) =>
        (await fetch(route, body && { method: "POST", body })).status,
      [`/${route}`, body],
    );
  const approval = JSON.stringify({
    id: new URL(link).searchParams.get("approval"),
    approve: true,
  });

  const unauthorizedUser = await authenticate({
    sub: "2",
    email: "staff@example.com",
    roles: [],
  });
  await unauthorizedUser
    .getByText("neither an auditor nor an approver")
    .waitFor();
  for (const route of ROUTES)
    assert.equal(await fetchStatus(unauthorizedUser, route), 401, route);
  const auditor = await authenticate(
    { sub: "3", email: "auditor@example.com", roles: ["auditor"] },
    consoleUrl.href,
  );
  assert.equal(await fetchStatus(auditor, "api/answer", approval), 403);
  // As at Okta, the ID token's subject is the access token's "uid".
  const requester = await authenticate({
    sub: "4",
    email: "",
    roles: ["approver"],
  });
  await requester.getByText("your own call").waitFor();
  assert.equal(await fetchStatus(requester, "api/answer", approval), 403);
  assert.equal(extractLink(await runSql(sql)), link);

  const approver = await authenticate({
    sub: "5",
    email: "approver@example.com",
    roles: ["approver"],
  });
  for (const route of ["records", "overview", "rules", "export"])
    assert.equal(await fetchStatus(approver, `api/${route}`), 403, route);
  await approver.getByRole("button", { name: "Approve" }).click();
  await approver.getByText("Approved.").waitFor();
  assert.match(await runSql(sql), /UPDATE 10/);

  const others = [
    "SELECT title FROM film ORDER BY length DESC LIMIT 5",
    "SELECT * FROM staff",
    "SELECT store_id, count(*) FROM customer GROUP BY 1",
  ];
  for (const other of others) await runSql(other);
  await runSql("DELETE FROM customer WHERE active = 0");
  await auditor.reload();
  await auditor.getByText("accepted by approver@example.com").waitFor();
  await saveScreenshot(auditor, "wide");
  await auditor.getByText("accepted by approver@example.com").click();
  await auditor.getByText("About to run").waitFor();
  await saveScreenshot(auditor, "story");
  await auditor.keyboard.press("Escape");
  await auditor.setViewportSize({ width: 390, height: 1700 });
  await saveScreenshot(auditor, "narrow");
});
