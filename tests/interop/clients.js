// Connects the official MCP clients to bin/postern. The database is the one
// that libpq's variables name.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  ElicitRequestSchema,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";

export const POSTERN = "bin/postern";
const TOKEN = "interop-token";
const INFO = { name: "interop", version: "1" };

export const psql = (sql) =>
  execFileSync("psql", ["-qXAt", "-v", "VERBOSITY=verbose", "-c", sql], {
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: Infinity,
    env: { ...process.env, PGTZ: "UTC" },
  }).trim();

export const LIBRARIES = {
  "client 2": {
    Http: v2.StreamableHTTPClientTransport,
    Stdio: StdioV2,
    elicitation: "elicitation/create",
    create: (capabilities) =>
      new v2.Client(INFO, {
        capabilities,
        versionNegotiation: { mode: { pin: "2026-07-28" } },
      }),
    call: (client, params, options) => client.callTool(params, options),
    onToolsChanged: (client, handler) => {
      client.setNotificationHandler(
        "notifications/tools/list_changed",
        handler,
      );
      return client.listen({ toolsListChanged: true });
    },
  },
  "sdk 1": {
    Http: HttpV1,
    Stdio: StdioV1,
    elicitation: ElicitRequestSchema,
    create: (capabilities) => new ClientV1(INFO, { capabilities }),
    call: (client, params, options) =>
      client.callTool(params, undefined, options),
    onToolsChanged: (client, handler) =>
      client.setNotificationHandler(ToolListChangedNotificationSchema, handler),
  },
};

// Starts a server that stops after the test `t`. `waitForLog` waits for a log line
// that contains `text`.
export async function startServer(t, flags) {
  const server = spawn(POSTERN, ["serve", "--split", "--port", "0", ...flags], {
    env: { ...process.env, POSTERN_TOKEN: TOKEN },
    stdio: ["ignore", "pipe", "pipe"],
  });
  t.after(() => server.kill() && once(server, "exit"));
  const log = createInterface(server.stderr).on("line", (line) =>
    t.diagnostic(line),
  );
  const waitForLog = (text) =>
    new Promise((resolve) =>
      log.on("line", (line) => line.includes(text) && resolve()),
    );
  // The server prints all its addresses and the file's path in one write.
  let output = "";
  for await (const chunk of server.stdout.setEncoding("utf8")) {
    output += chunk;
    if (output.includes("Audit console: ")) break;
  }
  const credentialsPath = output.match(/^Credentials file: (.+)/m)?.[1];
  const credentials = credentialsPath
    ? readFileSync(credentialsPath, "utf8")
    : "";
  return {
    url: new URL(output.match(/^Serving MCP at (.+)/m)[1]),
    // Without OpenID Connect, it is a single-use sign-in link.
    consoleUrl: new URL(
      (credentials + output).match(/^Audit console: (.+)/m)[1],
    ),
    waitForLog,
  };
}

// Each takes a library and the server's flags, and returns a function that
// creates a transport. Any server that it starts stops after the test `t`.
export const TRANSPORTS = {
  async http(t, library, flags) {
    const { url } = await startServer(t, flags);
    const headers = { Authorization: `Bearer ${TOKEN}` };
    return () => new library.Http(url, { requestInit: { headers } });
  },
  async stdio(t, library, flags) {
    const args = ["stdio", ...flags];
    return () =>
      new library.Stdio({ command: POSTERN, args, env: process.env });
  },
};

// Without `elicitationHandler`, the client does not declare elicitation support.
export async function connect(t, library, transport, elicitationHandler) {
  const client = library.create(
    elicitationHandler ? { elicitation: { form: {} } } : {},
  );
  if (elicitationHandler)
    client.setRequestHandler(library.elicitation, elicitationHandler);
  await client.connect(transport);
  t.after(() => client.close());
  return client;
}
