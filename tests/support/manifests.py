"""Manifests at the edge of what is valid, each with the API server's verdict."""

import json

import yaml

HEAD = "apiVersion: userruntime.dev/v1alpha1\n"
CONTAINERS = "containers: [{name: runtime, image: busybox}]"
OWN = '{name: a, hostPath: "/opt/mao-data/a/{user}"}'


def runtime(spec='user: "7"', metadata="name: user-7", more=""):
    return f"{HEAD}kind: UserRuntime\nmetadata: {{{metadata}}}\nspec: {{{spec}}}\n{more}"


def profile(spec="", pod=CONTAINERS, name="edge"):
    body = f"template: {{spec: {{{pod}}}}}, {spec}"
    return f"{HEAD}kind: RuntimeProfile\nmetadata: {{name: {name}}}\nspec: {{{body}}}\n"


def home(spec, more=""):
    return f"{HEAD}kind: UserHome\nmetadata: {{name: home}}\nspec: {{{spec}}}\n{more}"


def _user(text):
    return runtime(f"user: {text}")


def _with(fields):
    return runtime(f'user: "7", {fields}')


def _mount(fields):
    return profile(f"mounts: [{{name: a, {fields}}}]")


def as_json(name, value):
    spec = {"user": name, "env": [{"name": "A", "value": value}]}
    return json.dumps(yaml.safe_load(runtime(metadata=f"name: {name}")) | {"spec": spec})


def _with_aliases(levels):
    """Each level merges the one before it nine times."""
    merges = (f"&m{n + 1} {{<<: [{', '.join([f'*m{n}'] * 9)}]}}" for n in range(levels))
    return runtime(metadata=f"name: a, labels: {{<<: [&m0 {{a: b}}, {', '.join(merges)}]}}")


def container(fields, pod=""):
    return profile(pod=f"containers: [{{name: runtime, image: busybox, {fields}}}], {pod}")


GOOD = [
    *map(_user, ['"010"', "'y'", "ann@example.org", "2030-01-31", "1.2.3", "0x", "!!str 7", "yES"]),
    *map(_user, ["1e", "nil", "1e999", "a" * 128]),
    _with("agent: null, image: ~, suspend: , env: null"),
    _with("suspend: y"),
    _with("suspend: Off"),
    _with("user: '8'"),
    _with("env: [{name: AT, value: 1:30}, {name: EMPTY, value: null}, {name: EQ, value: =}]"),
    _with("resources: {limits: {cpu: 2.0, memory: 1e9, x: null}}"),
    _with("<<: [{suspend: true}, {agent: a}]"),
    runtime(metadata="name: a.b, labels: {a.io/b: '', 7: x}, annotations: {A.io/b: any text}"),
    runtime(metadata="name: a, creationTimestamp: null, labels: null"),
    runtime(more="status: {phase: Running}"),
    profile(f"mounts: [{OWN}], rollout: {{maxUnavailable: 0x10, minReadySeconds: 1_0}}"),
    profile("rollout: {maxUnavailable: 100%, busyDeadline: Never}, lifecycle: null"),
    profile(pod=f"{CONTAINERS}, notYetKnown: true"),
    _mount("hostPath: /opt/mao-data/a, readOnly: yes, mode: '1777'"),
    home("user: '7', node: node-1"),
    runtime(metadata="name: a, labels: {int: '5', a: &x b, c: &x d, e: *x, n: f}"),
    _with("agent: !custom 7"),
    as_json("a", "\N{ROCKET} \x7f\x85 \ud83d"),
    as_json("a", "") + as_json("b", "") + "\n" + as_json("c", ""),
    as_json("a", "").replace('": ', '"\n\t:\n'),
    f"{HEAD}kind: UserRuntimeList\nitems: [{{metadata: {{name: a}}, spec: {{user: a}}}}]",
    _with_aliases(levels=2),
]
BAD = [
    *map(_user, ["7", "010", "08", "1e3", "1_000", "0x1F", "0o7", "1.5", "y", "N", "no", "null"]),
    *map(_user, ["''", "../8", "'a b'", ".hidden", '"7\\n"', "é", "[a]", "a" * 129, ".inf"]),
    _with("profile: other"),
    _with("profile_name: other"),
    _with("suspend: 'true'"),
    _with("suspend: 1"),
    _with("int: 1"),
    _with("args: [sleep, 5]"),
    _with("args: [a, null]"),
    _with("args: sleep"),
    _with("env: [{name: A, value: 1}]"),
    _with("env: [{name: A}, {name: A}]"),
    _with("env: [{name: A, valueFrom: {}}]"),
    _with("workspaces: [a, a]"),
    _with("workspaces: [/a]"),
    _with("workspaces: [a/../b]"),
    _with("resources: {limits: {cpu: 0.5}}"),
    _with("resources: {limits: {memory: 2GB}}"),
    _with("resources: {limits: {cpu: true}}"),
    _with("image: ' busybox'"),
    _with("typo: null"),
    *(runtime(metadata=f"name: {name}") for name in ("User", "a_b", "7", "a" * 64, "''")),
    runtime(metadata="name: a, label: {}"),
    runtime(metadata="name: a, labels: {a: b c}"),
    runtime(metadata="name: a, labels: {a: 7}"),
    runtime(metadata="name: a, labels: {a/b/c: d}"),
    runtime(metadata="name: a, annotations: {a: true}"),
    runtime(more="extra: 1"),
    runtime(more="status: {typo: 1}"),
    runtime().replace("v1alpha1", "v1"),
    runtime().replace("UserRuntime", "Userruntime"),
    runtime().replace(HEAD, ""),
    runtime().partition("spec")[0],
    runtime().replace("spec:", "\tspec:"),
    profile(pod="containers: []"),
    profile(pod=f"{CONTAINERS}, nodeName: a"),
    profile(pod=f"{CONTAINERS}, restartPolicy: Always"),
    profile(pod=f"{CONTAINERS}, terminationGracePeriodSeconds: 0"),
    profile(pod=f"{CONTAINERS}, volumes: [{{name: a, hostPath: {{path: /}}}}]"),
    profile(pod="containers: [{name: a, env: [{name: U, value: {user}}]}]"),
    profile(f"mounts: [{OWN}, {OWN}]"),
    profile("rollout: {maxUnavailable: 0}"),
    profile("rollout: {maxUnavailable: '5'}"),
    profile("lifecycle: {idleTimeout: 60}"),
    profile("lifecycle: {idleTimeout: 0m}"),
    profile("storage: shared"),
    _mount("hostPath: /opt/mao-data/a"),
    _mount("hostPath: /opt/mao-data/a, sharedWritable: true"),
    _mount("hostPath: /, readOnly: true"),
    _mount("hostPath: share, readOnly: true"),
    _mount("hostPath: '/opt/mao-data/u-{user}'"),
    _mount("hostPath: '/opt/mao-data/{user}', mode: 0755"),
    home("user: '7'"),
    runtime(metadata="name: a, labels: {int: 5}"),
    _with("resources: {limits: {int: 2GB}}"),
    _with("agent: *nowhere"),
    as_json("a", "") + as_json("B", ""),
    _with_aliases(levels=4),
    f'{{"apiVersion": "v1", "kind": "list", "items": [{as_json("B", "")}]}}',
    home("user: '7', node: node-1", more="status: {}"),
]

# Profiles that the API server stores. The bad ones' pods are refused, for the field that is named.
GOOD_PODS = [
    container("resources: {limits: {cpu: 0.5, memory: 2G, a.io/b: 1}, requests: {cpu: 500m}}"),
    container("readinessProbe: {httpGet: {port: 80}}, livenessProbe: {tcpSocket: {port: http}}"),
    container("securityContext: {privileged: false, capabilities: {add: [CHOWN]}}, tty: null"),
    container("ports: [{containerPort: 80, hostPort: 0}]", "hostNetwork: no"),
    container("", "volumes: [{name: v, emptyDir: {sizeLimit: 1000}}]"),
    container("", "hostAliases: [{ip: '::1', hostnames: [a]}]"),
]
BAD_PODS = {
    container("imag: busybox"): "containers[0].imag: unknown field",
    container("image_pull_policy: Never"): "image_pull_policy: unknown field",
    container("resources: {limits: {memory: 2GB}}"): "limits.memory: use a quantity",
    container("resources: {limits: {mem: 2G}}"): "limits.mem: use cpu, memory",
    container("resources: {limits: {cpu: 1}, requests: {cpu: 1100m}}"): "cpu: this is above",
    container("securityContext: {privileged: true}"): "privileged: the pod policy",
    container("securityContext: {runAsUser: '5'}"): "runAsUser: use a whole number",
    container("securityContext: {seLinuxOptions: {type: spc_t}}"): "seLinuxOptions: the pod policy",
    container("ports: [{containerPort: 80, hostPort: 80}]"): "hostPort: the pod policy",
    container("ports: {containerPort: 80}"): "ports: use a list",
    container("", "hostAliases: [null]"): "hostAliases[0]: use a mapping",
    container("tty: 'true'"): "tty: use true or false",
    container("", "hostNetwork: true"): "hostNetwork: the pod policy",
    container("", "securityContext: {seccompProfile: {type: Unconfined}}"): "seccompProfile: the",
    container("", "runtimeClassName: 7"): "runtimeClassName: YAML reads this as 7",
    container("", "volumes: [{name: v, emptyDir: {sizeLimit: 1GB}}]"): "sizeLimit: use a quantity",
    container("", "hostAliases: [{ip: host, hostnames: [a]}]"): "ip: use an IP address",
    container("", "initContainers: [{name: first}]"): "initContainers[0].image: this field is",
}
