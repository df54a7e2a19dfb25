apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: userruntime-platform, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./platform
  dependsOn:
  - name: userruntime # for the CRDs
  interval: 10m
  prune: true
  wait: true
  timeout: 15m # longer than a rollout
  # Flux itself waits for status.observedGeneration before it evaluates these.
  healthCheckExprs:
  - apiVersion: userruntime.dev/v1alpha1
    kind: UserRuntime
    # A missing profile may be a later part of the same sync.
    failed: status.conditions.exists(c, c.type == 'Stalled' && c.reason != 'ProfileNotFound')
    current: >-
      status.conditions.exists(c, c.type == 'Ready'
      && (c.status == 'True' || c.reason in ['Idle', 'Suspended', 'QuotaExceeded', 'DiskFull']))
  - apiVersion: userruntime.dev/v1alpha1
    kind: RuntimeProfile
    failed: status.conditions.exists(c, c.type == 'Stalled')
    current: status.conditions.exists(c, c.type == 'UpToDate' && c.reason != 'Progressing')
