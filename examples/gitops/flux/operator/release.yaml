apiVersion: v1
kind: Namespace
metadata:
  name: userruntime-system
  labels: {pod-security.kubernetes.io/enforce: privileged} # for the node agent
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: userruntime, namespace: userruntime-system}
spec:
  url: https://git.example.com/userruntime.git # your copy of this project
  ref: {branch: main}
  interval: 1h
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: userruntime, namespace: userruntime-system}
spec:
  chart:
    spec:
      chart: manifests/chart
      reconcileStrategy: Revision # or a commit that keeps the chart's version is ignored
      sourceRef: {kind: GitRepository, name: userruntime}
  interval: 10m
  driftDetection: {mode: enabled}
  values:
    image: {repository: registry.example.com/userruntime}
    defaultProfile: {enabled: false} # every profile comes from Git
