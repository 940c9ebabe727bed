// Tests the OAuth flow and tools/list_changed with each official client.
import assert from "node:assert/strict";
import { mkdtempSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { connect, LIBRARIES, startServer } from "./clients.js";
import { startIssuer } from "./issuer.js";

// Returns an in-memory OAuth provider for the client library.
function createAuthProvider() {
  const storage = {};
  const redirectUrl = "http://127.0.0.1/callback";
  return {
    storage,
    redirectUrl,
    clientMetadata: {
      redirect_uris: [redirectUrl],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => storage.client,
    saveClientInformation: (client) => void (storage.client = client),
    tokens: () => storage.tokens,
    saveTokens: (tokens) => void (storage.tokens = tokens),
    codeVerifier: () => storage.verifier,
    saveCodeVerifier: (verifier) => void (storage.verifier = verifier),
    discoveryState: () => storage.discovery,
    saveDiscoveryState: (state) => void (storage.discovery = state),
    redirectToAuthorization: (url) => void (storage.authorizationUrl = url),
  };
}

function buildConfig(issuer, audience, sqlTools) {
  const read = {
    action: "read",
    policy: { database: "store_id eq @claims.store" },
  };
  return JSON.stringify({
    "data-source": { "connection-string": "dbname=pagila" },
    runtime: {
      host: {
        authentication: {
          provider: "Custom",
          jwt: { issuer, audience, "roles-path": "realm_access.roles" },
        },
      },
      mcp: { scopes: ["db"], "sql-tools": sqlTools },
      roles: { clerk: {} },
    },
    entities: {
      store: {
        source: "store",
        permissions: [{ role: "clerk", actions: [read] }],
      },
    },
  });
}

for (const [name, algorithm] of [
  ["client 2", "ES256"],
  ["client 2", "PS256"],
  ["sdk 1", "RS256"],
]) {
  test(`${name} with ${algorithm}: authenticates after a 401 and calls tools in its role`, async (t) => {
    const library = LIBRARIES[name];
    const claims = {
      sub: "u1",
      store: 2,
      realm_access: { roles: ["offline_access", "clerk"] },
    };
    const issuer = await startIssuer(t, algorithm, claims);
    const directory = mkdtempSync(`${process.env.SCRATCH}/oauth-`);
    const file = `${directory}/config.json`;
    // The audience is the server's URL, which is known once it has a port.
    writeFileSync(file, buildConfig(issuer, "not known yet", false));
    const { url, waitForLog } = await startServer(t, [
      "-c",
      file,
      "--state-dir",
      directory,
    ]);
    writeFileSync(file, buildConfig(issuer, url.href, true));
    await waitForLog("reloaded");

    const authProvider = createAuthProvider();
    const first = new library.Http(url, { authProvider });
    await assert.rejects(connect(t, library, first));
    const { authorizationUrl } = authProvider.storage;
    assert.equal(authorizationUrl.searchParams.get("scope"), "db");
    await first.finishAuth((await (await fetch(authorizationUrl)).json()).code);

    const client = await connect(
      t,
      library,
      new library.Http(url, { authProvider }),
    );
    const info = await library.call(client, { name: "server_info" });
    assert.equal(info.structuredContent.role, "clerk");
    const read = await library.call(client, {
      name: "read_records",
      arguments: { entity: "store", select: "store_id" },
    });
    assert.deepEqual(JSON.parse(read.content[0].text).result.value, [
      { store_id: 2 },
    ]);

    const notification = Promise.withResolvers();
    await library.onToolsChanged(client, notification.resolve);
    writeFileSync(file, buildConfig(issuer, url.href, false));
    await Promise.race([
      notification.promise,
      sleep(30000, undefined, { ref: false }).then(() =>
        assert.fail("No notification"),
      ),
    ]);
    const { tools } = await client.listTools();
    assert.ok(tools.every((tool) => tool.name !== "server_info"));
  });
}
