// Loads the rendered chart with work that each executor's pool bounds, and adds
// executors during the run.
import { setTimeout as sleep } from "node:timers/promises";
import {
  CHART,
  createDatabaseSecret,
  helm,
  startControlPlane,
} from "../cluster/control-plane.js";
import {
  killPodsAfter,
  COMPONENTS,
  getPods,
  getReleaseObjects,
  decodeSecret,
  startBalancer,
  startPod,
} from "../cluster/pods.js";
import { createToolCaller } from "./caller.js";

const cleanupCallbacks = [];
const t = { after: (callback) => cleanupCallbacks.push(callback) };
let isLoadRunning = true;
try {
  await startControlPlane(t);
  killPodsAfter(t);
  createDatabaseSecret("postern-database", "postgres", "Maximum Pool Size=8");
  const mcp = { "sql-tools": true, "allowed-functions": ["pg_sleep"] };
  helm(`install postern ${CHART}`, { config: { runtime: { mcp } } });
  const manifests = getReleaseObjects();
  for (const component of COMPONENTS) await startPod(manifests, component);
  const url = await startBalancer(t, manifests, "postern");
  const call = createToolCaller(
    url,
    decodeSecret(manifests, "postern-keys")["api-key"],
  );

  let callCount = 0;
  const loads = Array.from({ length: 64 }, async () => {
    for (; isLoadRunning; callCount++)
      await call("run_select_query", "SELECT pg_sleep(0.05)", /"rows"/);
  });
  const getCallCounts = () =>
    Promise.all(
      getPods("executor").map((pod) =>
        pod.readMetric("postern_pool_wait_seconds_count"),
      ),
    );
  console.log(
    "\n| Executors | Calls/s | Against one | Until the newest had its share |\n|---|---|---|---|",
  );
  let baselineRate;
  for (const count of [1, 2, 4]) {
    while (getPods("executor").length < count)
      await startPod(manifests, "executor");
    const readyTime = performance.now();
    for (
      let callDeltas = [0];
      !(callDeltas.at(-1) > 0.8 * Math.max(...callDeltas));
    ) {
      const before = await getCallCounts();
      await sleep(500);
      callDeltas = (await getCallCounts()).map((total, i) => total - before[i]);
    }
    const seconds = (performance.now() - readyTime) / 1000;
    const before = callCount;
    await sleep(5000);
    const rate = (callCount - before) / 5;
    baselineRate ??= rate;
    console.log(
      `| ${count} | ${rate.toFixed(0)} | ${(rate / baselineRate).toFixed(2)} | ${seconds.toFixed(1)} s |`,
    );
  }
  isLoadRunning = false;
  await Promise.all(loads);
} finally {
  for (const callback of cleanupCallbacks.reverse()) await callback();
}
