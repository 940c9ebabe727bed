// Installs the chart in a real API server, and runs its workloads as processes.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect as connectHttp2 } from "node:http2";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connect as connectTls } from "node:tls";
import { connect, LIBRARIES, psql } from "../interop/clients.js";
import {
  CHART,
  createDatabaseSecret,
  waitUntil,
  helm,
  kubectl,
  getClusterObjects,
  startControlPlane,
  writeScratchFile,
} from "./control-plane.js";
import {
  killPodsAfter,
  COMPONENTS,
  pods,
  getPods,
  getReleaseObjects,
  decodeSecret,
  startBalancer,
  startPod,
} from "./pods.js";

const HOST = "db.example.com";
const VALUES = {
  config: {
    runtime: { mcp: { "sql-tools": true, "allowed-functions": ["pg_sleep"] } },
    entities: {
      notes: {
        source: "notes",
        permissions: [{ role: "authenticated", actions: ["*"] }],
      },
    },
  },
  audit: { replicas: 2, databaseSecretName: "log" },
  edge: { lameDuckSeconds: 1 },
  ingress: { enabled: true, host: HOST },
  logLevel: "debug",
};
const METHODS = {
  executor: ["postern.executor.v1.ExecutorService/Execute", "policy"],
  policy: ["postern.policy.v1.PolicyService/Decide", "audit"],
  audit: ["postern.audit.v1.AuditService/Append", "executor"],
  edge: ["postern.edge.v1.EdgeService/Relay", "operator"],
};

// Sends one gRPC message as `identity`, and returns the status and the response body.
function callGrpc(manifests, pod, identity, path, bytes = []) {
  const tlsSecret = identity
    ? decodeSecret(manifests, `postern-${identity}-tls`)
    : {};
  const session = connectHttp2(`https://${pod.ip}:5100`, {
    servername: `postern-${pod.component}`,
    ca: decodeSecret(manifests, "postern-edge-tls")["ca.crt"],
    cert: tlsSecret["tls.crt"],
    key: tlsSecret["tls.key"],
  }).on("error", () => {});
  return new Promise((resolve) => {
    const result = { status: "disconnected", body: "" };
    const recordStatus = (headers) =>
      (result.status = headers["grpc-status"] ?? result.status);
    session
      .request({
        ":method": "POST",
        ":path": `/${path}`,
        "content-type": "application/grpc",
        te: "trailers",
      })
      .on("response", recordStatus)
      .on("trailers", recordStatus)
      .on("data", (data) => (result.body += data))
      .on("error", () => {})
      .on("close", () => resolve(result))
      .end(Buffer.from([0, 0, 0, 0, bytes.length, ...bytes]));
  }).finally(() => session.destroy());
}

async function getCertificateSerial(manifests, pod, port) {
  const tlsSecret = decodeSecret(manifests, "postern-edge-tls");
  const socket = connectTls({
    host: pod.ip,
    port,
    servername: `postern-${pod.component}`,
    ALPNProtocols: ["h2"],
    ca: tlsSecret["ca.crt"],
    cert: tlsSecret["tls.crt"],
    key: tlsSecret["tls.key"],
  });
  await once(socket, "secureConnect");
  const { serialNumber } = socket.getPeerX509Certificate();
  socket.destroy();
  return serialNumber;
}

test("renders optional objects and rejects invalid values", () => {
  const text = helm(`template postern ${CHART}`, {
    tls: { mode: "cert-manager" },
    console: { clientId: "id", secretName: "console" },
    ingress: { enabled: true, host: HOST, consoleHost: "audit.example.com" },
    monitoring: {
      serviceMonitor: true,
      alerts: true,
      dashboard: true,
      labels: { team: "data" },
    },
  });
  for (const kind of ["Certificate", "ServiceMonitor", "PrometheusRule"])
    assert.match(text, new RegExp(`kind: ${kind}`));
  const [, example] = readFileSync("docs/kubernetes.md", "utf8").match(
    /```yaml\n([^]*?)```/,
  );
  assert.match(
    helm(
      `template postern ${CHART} -f ${writeScratchFile("example.yaml", example)}`,
    ),
    /audit.example.com/,
  );
  assert.doesNotMatch(
    helm(`template postern ${CHART}`, { tls: { mode: "mesh" } }),
    /tls-dir|https-dir/,
  );
  assert.throws(
    () => helm(`template postern ${CHART}`, { edge: { replica: 3 } }),
    /replica/,
  );
  assert.throws(
    () => helm(`template postern ${CHART}`, { audit: { replicas: 2 } }),
    /databaseSecretName/,
  );
});

test("the chart", async (t) => {
  await startControlPlane(t);
  killPodsAfter(t);
  psql("CREATE TABLE notes (id serial PRIMARY KEY, body text)");
  psql("CREATE DATABASE cluster_log");
  createDatabaseSecret("postern-database", process.env.PGDATABASE);
  createDatabaseSecret("log", "cluster_log");
  helm(`install postern ${CHART}`);
  let manifests = getReleaseObjects();
  const keys = decodeSecret(manifests, "postern-keys");

  await t.test(
    "pods pass restricted admission, and only executors mount the database Secret",
    () => {
      for (const component of COMPONENTS) {
        const { spec } =
          manifests[`Deployment/postern-${component}`].spec.template;
        const dryRunPod = (spec) =>
          kubectl(
            "create --dry-run=server -f -",
            JSON.stringify({
              apiVersion: "v1",
              kind: "Pod",
              metadata: { name: component },
              spec,
            }),
          );
        dryRunPod(spec);
        assert.throws(
          () => dryRunPod({ ...spec, securityContext: {} }),
          /PodSecurity/,
        );
        assert.equal(
          JSON.stringify(spec).includes("postern-database"),
          component === "executor",
        );
      }
      const callers =
        manifests["NetworkPolicy/postern-executor"].spec.ingress[0].from;
      assert.deepEqual(
        callers.map(
          ({ podSelector }) =>
            podSelector.matchLabels["app.kubernetes.io/component"],
        ),
        ["edge", "policy"],
      );
    },
  );

  await t.test(
    "starts with default values and requires authentication",
    async (t) => {
      for (const component of COMPONENTS) await startPod(manifests, component);
      const url = await startBalancer(t, manifests, "postern.agents.svc");
      assert.equal((await fetch(url, { method: "POST" })).status, 401);
      for (const pod of [...pods].reverse()) assert.equal(await pod.stop(), 0);
    },
  );

  helm(`upgrade postern ${CHART}`, VALUES);
  manifests = getReleaseObjects();
  assert.deepEqual(decodeSecret(manifests, "postern-keys"), keys);
  for (const component of COMPONENTS)
    await Promise.all([
      startPod(manifests, component),
      startPod(manifests, component),
    ]);
  const url = await startBalancer(t, manifests, HOST);

  // Connects a client that accepts every approval prompt.
  async function connectAgent(t, name) {
    const library = LIBRARIES[name];
    const headers = {
      Authorization: `Bearer ${keys["api-key"]}`,
      traceparent: `00-${"ab".repeat(16)}-${"cd".repeat(8)}-01`,
    };
    const client = await connect(
      t,
      library,
      new library.Http(url, { requestInit: { headers } }),
      () => ({ action: "accept", content: { approve: true } }),
    );
    return (tool, sql, options) =>
      library.call(client, { name: tool, arguments: { sql } }, options);
  }

  await t.test(
    "both clients write with approval and cancel, and the console shows it",
    async (t) => {
      const countSleepingBackends = () =>
        psql(
          "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
        );
      for (const name of Object.keys(LIBRARIES)) {
        const call = await connectAgent(t, name);
        for (let i = 0; i < 4; i++) {
          const result = await call(
            "run_mutation_query",
            `INSERT INTO notes (body) VALUES ('${name}')`,
          );
          assert.match(result.content[0].text, /INSERT 0 1/);
        }
        const abort = new AbortController();
        const slowCall = call("run_select_query", "SELECT pg_sleep(99)", {
          signal: abort.signal,
        }).catch(() => {});
        await waitUntil(() => countSleepingBackends() === "1");
        abort.abort();
        await slowCall;
        await waitUntil(() => countSleepingBackends() === "0");
      }
      const [audit] = getPods("audit");
      const env = { POSTERN_KEY_DIR: `${audit.root}/etc/postern/keys` };
      const link = execFileSync(
        "bin/postern",
        ["audit", "link", `http://${audit.ip}:5001`],
        { env },
      )
        .toString()
        .trim();
      const cookie = (await fetch(link, { redirect: "manual" })).headers
        .get("set-cookie")
        .split(";")[0];
      const fetchRecords = async (query) =>
        (
          await fetch(new URL(`/api/records?phase=outcome&${query}`, link), {
            headers: { cookie },
          })
        ).text();
      assert.equal(
        (await fetchRecords("table=notes")).match(/needs_approval_accepted/g)
          .length,
        8,
      );
      assert.equal(
        (await fetchRecords("outcome=cancelled")).match(/call_id/g).length,
        2,
      );
    },
  );

  await t.test("each service accepts only authorized callers", async () => {
    for (const [component, [path, unauthorizedIdentity]] of Object.entries(
      METHODS,
    )) {
      const [pod] = getPods(component);
      assert.equal(
        (await callGrpc(manifests, pod, null, path)).status,
        "disconnected",
      );
      assert.equal(
        (await callGrpc(manifests, pod, unauthorizedIdentity, path)).status,
        "7",
      );
      assert.equal((await callGrpc(manifests, pod, "edge", path)).status, "0");
      assert.ok(
        (
          await callGrpc(
            manifests,
            pod,
            "operator",
            "grpc.health.v1.Health/Check",
          )
        ).body.endsWith("\x08\x01"),
      );
      const listServices = [0x3a, 0];
      const { body } = await callGrpc(
        manifests,
        pod,
        "operator",
        "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
        listServices,
      );
      assert.ok(body.includes(path.split("/")[0]), body);
    }
  });

  await t.test(
    "no call fails during config reload, certificate rotation and rolling restart",
    async (t) => {
      let isLoadRunning = true;
      let writeCount = 0;
      const failures = [];
      const generateLoad = async (name, tool, sql) => {
        const call = await connectAgent(t, name);
        while (isLoadRunning) {
          const result = await call(tool, sql).catch((error) => ({
            isError: true,
            content: [{ text: `${error}` }],
          }));
          const isWrite = tool === "run_mutation_query";
          if (!result.isError) writeCount += isWrite ? 1 : 0;
          // A legacy approval prompt is cancelled when its edge stops.
          else if (!(
            isWrite &&
            name === "sdk 1" &&
            /approval was cancelled/.test(result.content[0].text)
          ))
            failures.push(result.content[0].text);
          await sleep(5);
        }
      };
      const loads = Object.keys(LIBRARIES).flatMap((name) => [
        generateLoad(name, "run_select_query", "SELECT count(*) FROM notes"),
        generateLoad(name, "run_select_query", "SELECT pg_sleep(0.4)"),
        generateLoad(
          name,
          "run_mutation_query",
          "INSERT INTO notes (body) VALUES ('load')",
        ),
      ]);
      try {
        // Keeps the policy unchanged, as a policy change invalidates approvals.
        helm(`upgrade postern ${CHART}`, {
          ...VALUES,
          config: { ...VALUES.config, $schema: "changed" },
        });
        manifests = getReleaseObjects();
        for (const replica of [0, 1]) {
          for (const component of COMPONENTS)
            getPods(component)[replica].mount(manifests);
          await waitUntil(() =>
            getPods("edge")[replica].log.some((line) =>
              line.includes("was reloaded"),
            ),
          );
        }
        for (const [component, port] of [
          ["edge", 5000],
          ["executor", 5100],
        ]) {
          const { serialNumber } = new X509Certificate(
            decodeSecret(manifests, `postern-${component}-tls`)["tls.crt"],
          );
          await waitUntil(
            async () =>
              (await getCertificateSerial(
                manifests,
                getPods(component)[0],
                port,
              )) === serialNumber,
          );
        }
        for (const pod of [...pods]) {
          assert.equal(await pod.stop(), 0, pod.log.join("\n"));
          const next = await startPod(
            manifests,
            pod.component,
            pod.component === "edge" ? pod.ip : undefined,
          );
          // minReadySeconds gives the other services this time to discover the pod.
          await sleep(3000);
          const activityMetrics = {
            audit: "audit_records_total",
            executor: "pool_wait_seconds_count",
            policy: "decisions_total",
            edge: "calls_total",
          };
          await waitUntil(
            async () =>
              (await next.readMetric(
                `postern_${activityMetrics[pod.component]}`,
              )) > 0,
          );
        }
      } finally {
        isLoadRunning = false;
        await Promise.all(loads);
      }
      assert.deepEqual(failures, []);
      assert.equal(
        psql("SELECT count(*) FROM notes WHERE body = 'load'"),
        `${writeCount}`,
      );
      t.diagnostic(`${writeCount} approved writes`);
    },
  );

  await t.test(
    "logs are JSON with ids, and the dashboard's and alerts' metrics exist",
    async () => {
      const lines = [...pods].flatMap((pod) =>
        pod.log.map((line) => JSON.parse(line)),
      );
      assert.ok(
        lines.some((line) => line.call_id && line.trace_id === "ab".repeat(16)),
      );
      await fetch(url, { method: "POST" });
      const metricsText = (
        await Promise.all(
          [...pods].map(async (pod) => (await pod.get("metrics")).text()),
        )
      ).join("");
      for (const file of ["alerts.yaml", "dashboard.json"]) {
        for (const name of readFileSync(`${CHART}/files/${file}`, "utf8").match(
          /postern_\w+/g,
        ))
          assert.ok(metricsText.includes(`\n${name}`), name);
      }
    },
  );

  helm("uninstall postern --cascade background");
  assert.deepEqual(Object.keys(getClusterObjects()).sort(), [
    "Secret/log",
    "Secret/postern-database",
    "Secret/postern-keys",
  ]);
});
