// The protocol of docs/protocol.md: ensure, hold and exec.
import { createHash, randomUUID } from "node:crypto";
import { PassThrough } from "node:stream";
import * as k8s from "@kubernetes/client-node";

export interface UserRuntime {
  metadata: {
    name: string;
    generation: number;
    resourceVersion: string;
    annotations: Record<string, string>;
  };
  spec: { suspend?: boolean };
  status?: {
    observedGeneration?: number;
    phase?: string;
    podUID?: string;
    conditions?: k8s.V1Condition[];
  };
}

const HOLD_SECONDS = 30;
const [group, version, plural] = ["userruntime.dev", "v1alpha1", "userruntimes"];
const namespace = "userruntime";
const runtimes = { group, version, namespace, plural };

const config = new k8s.KubeConfig();
config.loadFromDefault();
const api = config.makeApiClient(k8s.CustomObjectsApi);

export function runtimeName(user: string, agent?: string): string {
  if (!agent && /^[a-z0-9]+(-[a-z0-9]+)*$/.test(user) && user.length <= 58) return `user-${user}`;
  const identity = agent ? `${user}/${agent}` : user;
  const slug = identity.toLowerCase().replace(/[^a-z0-9]+/g, "-").slice(0, 40).replace(/-$/, "");
  return `user-${slug}--${createHash("sha256").update(identity).digest("hex").slice(0, 16)}`;
}

/** Creates or wakes the user's runtime, and resolves when its pod can be used. */
export async function ensure(user: string, profileName?: string): Promise<UserRuntime> {
  const deadline = Date.now() + 120_000;
  while (Date.now() < deadline) {
    const woken = await wake(user, profileName);
    const runtime = isSettled(woken) ? woken : await watchUntilSettled(woken);
    if (!runtime) continue;
    if (runtime.spec.suspend) throw new Error(`${runtime.metadata.name} is suspended`);
    const stalled = condition(runtime, "Stalled");
    if (stalled) throw new Error(`${stalled.reason}: ${stalled.message}`);
    return runtime;
  }
  throw new Error(`the runtime of user ${user} is not ready`);
}

async function wake(user: string, profileName?: string): Promise<UserRuntime> {
  const name = runtimeName(user);
  const annotations = { "userruntime.dev/last-active": new Date().toISOString() };
  for (;;) {
    // The user and the agent cannot change, so this fails on somebody else's runtime.
    const patch = { metadata: { annotations }, spec: { user, agent: null } };
    const woken = await unless(404, patchRuntime(name, patch));
    if (woken) return woken;
    const kind = { apiVersion: `${group}/${version}`, kind: "UserRuntime" };
    const body = { ...kind, metadata: { name, annotations }, spec: { user, profileName } };
    const created = await unless(409, api.createNamespacedCustomObject({ ...runtimes, body }));
    if (created) return created;
  }
}

/** Resolves with nothing if the watch ends first. */
function watchUntilSettled({ metadata }: UserRuntime): Promise<UserRuntime | undefined> {
  const path = `/apis/${group}/${version}/namespaces/${namespace}/${plural}`;
  const { name, resourceVersion } = metadata;
  const query = { fieldSelector: `metadata.name=${name}`, resourceVersion, timeoutSeconds: 20 };
  return new Promise((resolve, reject) => {
    const onEvent = (type: string, runtime: UserRuntime) => {
      if (type === "MODIFIED" && !isSettled(runtime)) return;
      resolve(type === "MODIFIED" ? runtime : undefined);
      void watching.then((watch) => watch.abort());
    };
    const onEnd = (error: unknown) => (error ? reject(error) : resolve(undefined));
    const watching = new k8s.Watch(config).watch(path, query, onEvent, onEnd);
    watching.catch(reject);
  });
}

function isSettled(runtime: UserRuntime): boolean {
  return Boolean(runtime.spec.suspend || condition(runtime, "Ready") || condition(runtime, "Stalled"));
}

/** The condition, if it is true of the current generation. */
function condition({ metadata, status }: UserRuntime, type: string) {
  if (status?.observedGeneration !== metadata.generation) return undefined;
  return status.conditions?.find((one) => one.type === type && one.status === "True");
}

/** Holds the runtime's pod while `work` runs. Fails if the pod was not there all that time. */
export async function holding<T>(runtime: UserRuntime, work: () => Promise<T>): Promise<T> {
  const [key, podUID] = [`hold.userruntime.dev/${randomUUID()}`, runtime.status?.podUID];
  const write = (value: string | null) =>
    patchRuntime(runtime.metadata.name, { metadata: { annotations: { [key]: value } } });
  let renewal = 0;
  const renew = () => write(JSON.stringify({ podUID, seconds: HOLD_SECONDS, renewal: ++renewal }));
  const requirePod = ({ metadata, status }: UserRuntime) => {
    const isGone = status?.podUID !== podUID || status?.phase === "Replacing";
    if (isGone) throw new Error(`the pod of ${metadata.name} was stopped or replaced`);
  };
  const timer = setInterval(() => renew().catch(console.warn), (HOLD_SECONDS / 3) * 1000);
  try {
    requirePod(await renew());
    const result = await work();
    requirePod(await renew());
    return result;
  } finally {
    clearInterval(timer);
    await write(null).catch(console.warn);
  }
}

/** Runs a command with this process's output streams, and resolves with its exit code. */
export async function exec({ metadata: { name } }: UserRuntime, argv: string[]): Promise<number> {
  const pod = await config.makeApiClient(k8s.CoreV1Api).readNamespacedPod({ namespace, name });
  const container = pod.metadata!.annotations!["kubectl.kubernetes.io/default-container"];
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  stdout.pipe(process.stdout);
  stderr.pipe(process.stderr);
  return new Promise((resolve, reject) => {
    const onStatus = ({ status, details, message }: k8s.V1Status) => {
      const exit = details?.causes?.find((cause) => cause.reason === "ExitCode");
      if (status === "Success" || exit) resolve(Number(exit?.message ?? 0));
      else reject(new Error(message));
    };
    const onClose = () => reject(new Error("the connection was lost before the command ended"));
    new k8s.Exec(config)
      .exec(namespace, name, container, argv, stdout, stderr, null, false, onStatus)
      .then((socket) => socket.on("close", onClose), reject);
  });
}

function patchRuntime(name: string, body: object): Promise<UserRuntime> {
  const merge = k8s.setHeaderOptions("Content-Type", k8s.PatchStrategy.MergePatch);
  return api.patchNamespacedCustomObject({ ...runtimes, name, body }, merge);
}

async function unless<T>(code: number, request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof k8s.ApiException && error.code === code) return undefined;
    throw error;
  }
}
