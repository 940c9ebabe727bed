// A real kube-apiserver and etcd on loopback, with no nodes, and Helm and kubectl wrappers.
import { execFileSync, spawn } from "node:child_process";
import { generateKeyPairSync, randomInt, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

export const CHART = "deploy/helm/postern";
// The prefix of all addresses in this run, random so that fixed ports cannot collide.
export const NETWORK = `127.${randomInt(1, 255)}.${randomInt(1, 255)}`;
const homeDirectory = mkdtempSync(`${process.env.SCRATCH}/cluster-`);
export const getScratchPath = (name) => `${homeDirectory}/${name}`;

// Polls until `predicate` neither throws nor returns false. Times out after 60 s.
export async function waitUntil(predicate) {
  for (const deadline = Date.now() + 60_000; ; await sleep(50)) {
    try {
      if ((await predicate()) !== false) return;
      throw new Error(`Timed out waiting for: ${predicate}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

// Starts a process that is killed after the test `t`.
export function startDaemon(t, command, args) {
  const child = spawn(command, args, { stdio: "ignore" });
  t.after(() => child.kill("SIGKILL") && once(child, "exit"));
}

const runCommand = (command, args, input) =>
  execFileSync(command, args, {
    input,
    encoding: "utf8",
    stdio: "pipe",
    env: {
      ...process.env,
      HOME: homeDirectory,
      KUBECONFIG: getScratchPath("kubeconfig"),
    },
  });
export const kubectl = (commandLine, input) =>
  runCommand("kubectl", commandLine.split(" "), input);
export const helm = (commandLine, values) =>
  runCommand(
    "helm",
    [...commandLine.split(" "), ...(values ? ["-f", "-"] : [])],
    JSON.stringify(values),
  );

// Returns the objects in the namespace, keyed by "kind/name".
export function getClusterObjects() {
  const { items } = JSON.parse(
    kubectl(
      "get deploy,service,secret,configmap,networkpolicy,ingress,hpa,pdb -o json",
    ),
  );
  return Object.fromEntries(
    items.map((item) => [`${item.kind}/${item.metadata.name}`, item]),
  );
}

// Starts etcd and kube-apiserver. The namespace enforces the Pod Security level "restricted".
export async function startControlPlane(t) {
  const host = `${NETWORK}.1`;
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  writeFileSync(
    getScratchPath("accounts.key"),
    privateKey.export({ type: "pkcs1", format: "pem" }),
  );
  writeFileSync(
    getScratchPath("tokens"),
    `${token},admin,admin,system:masters\n`,
  );
  writeFileSync(
    getScratchPath("kubeconfig"),
    JSON.stringify({
      apiVersion: "v1",
      kind: "Config",
      clusters: [
        {
          name: "test",
          cluster: {
            server: `https://${host}:6443`,
            "insecure-skip-tls-verify": true,
          },
        },
      ],
      users: [{ name: "test", user: { token } }],
      contexts: [
        {
          name: "test",
          context: { cluster: "test", user: "test", namespace: "agents" },
        },
      ],
      "current-context": "test",
    }),
    { mode: 0o600 },
  );
  startDaemon(t, "etcd", [
    `--data-dir=${getScratchPath("etcd")}`,
    `--listen-client-urls=http://${host}:2379`,
    `--advertise-client-urls=http://${host}:2379`,
    `--listen-peer-urls=http://${host}:2380`,
    "--unsafe-no-fsync",
  ]);
  startDaemon(t, "kube-apiserver", [
    `--etcd-servers=http://${host}:2379`,
    `--bind-address=${host}`,
    `--advertise-address=${host}`,
    "--endpoint-reconciler-type=none",
    `--cert-dir=${getScratchPath("apiserver")}`,
    `--token-auth-file=${getScratchPath("tokens")}`,
    "--authorization-mode=RBAC",
    `--service-account-key-file=${getScratchPath("accounts.key")}`,
    `--service-account-signing-key-file=${getScratchPath("accounts.key")}`,
    `--service-account-issuer=https://${host}:6443`,
    "--service-cluster-ip-range=10.96.0.0/16",
  ]);
  await waitUntil(() => sleep(500).then(() => kubectl("get --raw /readyz")));
  kubectl("create namespace agents");
  kubectl(
    "label namespace agents pod-security.kubernetes.io/enforce=restricted",
  );
  kubectl("create serviceaccount default");
}

// Creates a Secret with the DSN of `database` on the server in libpq's variables.
export function createDatabaseSecret(name, database, extraOptions = "") {
  const { PGHOST, PGPORT, PGUSER, PGPASSWORD } = process.env;
  const dsn = `Host=${PGHOST};Port=${PGPORT};Username=${PGUSER};Password=${PGPASSWORD};Database=${database};${extraOptions}`;
  kubectl(
    `create secret generic ${name} --from-file=${writeScratchFile("dsn", dsn)}`,
  );
}

export function writeScratchFile(name, text) {
  writeFileSync(getScratchPath(name), text);
  return getScratchPath(name);
}
