// Simulates the kubelet and the cluster's DNS. A pod is a process with the
// rendered command, a loopback address of its own, and its volumes in a directory.
import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  mkdirSync,
  mkdtempSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import {
  startDaemon,
  waitUntil,
  NETWORK,
  getClusterObjects,
  getScratchPath,
  writeScratchFile,
} from "./control-plane.js";

export const COMPONENTS = ["audit", "executor", "policy", "edge"];
export const pods = new Set();
export const getPods = (component) =>
  [...pods].filter((pod) => pod.component === component);
let lastAddress = 9;
let hostsVersion = 0;

// The processes read this file through nss_wrapper.
function publishAddresses() {
  const lines = COMPONENTS.flatMap((component) => {
    const publishedPods = getPods(component).filter(
      (pod) => pod.ready || component === "edge",
    );
    // Every name needs an entry, or the lookup could fall back to the host's resolver.
    const addresses =
      publishedPods.length > 0
        ? publishedPods.map((pod) => pod.ip)
        : [`${NETWORK}.2`];
    return addresses.map((ip) => `${ip} postern-${component}.agents.svc\n`);
  });
  utimesSync(writeScratchFile("hosts.next", lines.join("")), 0, ++hostsVersion);
  renameSync(getScratchPath("hosts.next"), getScratchPath("hosts"));
}

export const decodeSecret = (manifests, name) =>
  Object.fromEntries(
    Object.entries(manifests[`Secret/${name}`].data).map(([key, value]) => [
      key,
      Buffer.from(value, "base64"),
    ]),
  );

class Pod {
  constructor(component, ip) {
    this.component = component;
    this.ip = ip ?? `${NETWORK}.${++lastAddress}`;
    this.root = mkdtempSync(getScratchPath(`${component}-`));
    this.log = [];
  }

  // Atomically updates the volumes' content, as the kubelet does.
  mount(manifests) {
    const { volumes, containers } =
      manifests[`Deployment/postern-${this.component}`].spec.template.spec;
    for (const { name, mountPath } of containers[0].volumeMounts) {
      const { configMap, secret } = volumes.find(
        (volume) => volume.name === name,
      );
      const files = configMap
        ? manifests[`ConfigMap/${configMap.name}`].data
        : secret
          ? decodeSecret(manifests, secret.secretName)
          : {};
      const directory = mkdtempSync(`${this.root}/data-`);
      for (const [key, content] of Object.entries(files)) {
        if (secret?.items?.some((item) => item.key === key) ?? true)
          writeFileSync(`${directory}/${key}`, content);
      }
      mkdirSync(resolve(this.root + mountPath, ".."), { recursive: true });
      symlinkSync(directory, `${this.root}/next`);
      renameSync(`${this.root}/next`, this.root + mountPath);
    }
    return containers[0];
  }

  async start(manifests) {
    // Paths become relative, so that all pods have an identical config.
    const localizeArgument = (text) =>
      text
        .replace(/\/(etc|var\/lib)\/postern/, ".$&")
        .replace(/0\.0\.0\.0|127\.0\.0\.1/, this.ip);
    const { command, args, env } = this.mount(manifests);
    pods.add(this);
    publishAddresses();
    this.process = spawn(
      resolve("bin", command[0]),
      args.map(localizeArgument),
      {
        cwd: this.root,
        stdio: ["ignore", "ignore", "pipe"],
        env: {
          ...Object.fromEntries(
            env.map(({ name, value }) => [name, localizeArgument(value)]),
          ),
          LD_PRELOAD: "libnss_wrapper.so",
          NSS_WRAPPER_HOSTS: getScratchPath("hosts"),
        },
      },
    );
    this.exit = once(this.process, "exit");
    createInterface(this.process.stderr).on("line", (line) =>
      this.log.push(line),
    );
    await waitUntil(
      async () =>
        (await this.get("readyz")).ok || this.process.exitCode !== null,
    );
    if (this.process.exitCode !== null) throw new Error(this.log.join("\n"));
    this.ready = true;
    publishAddresses();
    return this;
  }

  // Stops the process and returns its exit code.
  async stop() {
    this.ready = false;
    publishAddresses();
    this.process.kill();
    const [code] = await this.exit;
    pods.delete(this);
    publishAddresses();
    rmSync(this.root, { recursive: true });
    return code;
  }

  get(path) {
    return fetch(`http://${this.ip}:9090/${path}`);
  }

  // Returns the sum of all series of the metric `name`.
  async readMetric(name) {
    const lines = (await (await this.get("metrics")).text()).split("\n");
    return lines
      .filter((line) => line.split(/[{ ]/)[0] === name)
      .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }
}

// Returns the release's objects, with the paths in its config made relative.
export function getReleaseObjects() {
  const manifests = getClusterObjects();
  const { data } = manifests["ConfigMap/postern-config"];
  data["dab-config.json"] = data["dab-config.json"].replaceAll(
    "@file('/",
    "@file('./",
  );
  return manifests;
}

export const startPod = (manifests, component, ip) =>
  new Pod(component, ip).start(manifests);

export function killPodsAfter(t) {
  t.after(() => {
    for (const pod of pods) pod.process.kill("SIGKILL");
  });
}

// Starts HAProxy in front of the edges, as an Ingress for `host`, and returns its URL.
export async function startBalancer(t, manifests, host) {
  const caPath = writeScratchFile(
    "ca.crt",
    decodeSecret(manifests, "postern-edge-tls")["ca.crt"],
  );
  const servers = getPods("edge").map(
    ({ ip }) =>
      `  server ${ip} ${ip}:5000 ssl ca-file ${caPath} verifyhost postern.agents.svc check inter 200ms rise 1 fall 1`,
  );
  const config = `defaults
  mode http
  option abortonclose
  timeout connect 5s
  timeout client 60s
  timeout server 60s
listen edges
  bind ${NETWORK}.3:8080
  balance roundrobin
  option httpchk GET /readyz
  http-request set-header Host ${host}
${servers.join("\n")}
`;
  startDaemon(t, "/usr/sbin/haproxy", [
    "-f",
    writeScratchFile("haproxy.cfg", config),
  ]);
  const url = new URL(`http://${NETWORK}.3:8080/mcp`);
  await waitUntil(async () => (await fetch(new URL("/readyz", url))).ok);
  return url;
}
