# Directories on the data nodes. Every mount lies strictly beneath one of them.
dataRoots: [/opt/mao-data]
# Directories that may be mounted read-only, whole or in part. They are never created.
readOnlyRoots: []
# The namespaces in which the operator may create pods.
runtimeNamespaces: [userruntime]
# False if something else creates the runtime namespaces. They must allow hostPath volumes.
createRuntimeNamespaces: true
# The labels of the data nodes: the node agent and all runtimes run there. Empty means every node.
dataNodeSelector: {}

# The operator creates the RuntimeProfile "default" if there is none, and never edits it.
defaultProfile:
  enabled: true
  image: busybox:stable

# RBAC subjects to bind to the roles userruntime-admin, -backend and -viewer. For example:
# backend: [{kind: ServiceAccount, name: backend, namespace: platform}]
access:
  admin: []
  backend: []
  viewer: []

# What a container in a runtime namespace may add: Docker's default set.
allowedCapabilities: [AUDIT_WRITE, CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, MKNOD,
  NET_BIND_SERVICE, NET_RAW, SETFCAP, SETGID, SETPCAP, SETUID, SYS_CHROOT]

# It takes effect only with a network plugin that enforces NetworkPolicy.
networkPolicy:
  enabled: true
  # Runtimes cannot connect to these, where clouds serve credentials.
  blockedRanges:
  - 169.254.0.0/16
  - "fe80::/10"
  - "fd00:ec2::254/128" # EC2
  - "fd00:ec2::23/128" # EKS Pod Identity
  - "fd20:ce::254/128" # Google Cloud
  - 168.63.129.16/32 # Azure
  - 100.100.100.200/32 # Alibaba Cloud
  # Egress rules that allow more.
  extraEgress: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Labels for all three, by which your Prometheus selects them.
  labels: {}

image:
  repository: userruntime
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []
podAnnotations: {}
logLevel: INFO

operator:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []

agent:
  resources:
    requests: {cpu: 20m, memory: 80Mi}
    limits: {memory: 512Mi}
  tolerations:
  - operator: Exists
  # The walk behind the metrics of bytes per user: the rest between two (0 for none), and its pace.
  usage:
    intervalSeconds: 300
    filesPerSecond: 2000

# Serves the uploads, read-only, at /uploads/ and /api/uploads/ of the Service userruntime-nginx.
nginx:
  enabled: false
  image: nginx:1.30-alpine
  # All of it becomes public. Empty means "uploads" in the first data root.
  uploadsRoot: ""
  # These place the pods behind the Service. They fetch from one more pod on every data node.
  nodeSelector: {}
  tolerations: []
  replicas: 1
  serviceType: ClusterIP
  # For each pod of both kinds.
  resources:
    requests: {cpu: 10m, memory: 16Mi}
    limits: {memory: 256Mi}
