# Written by `make generate`. Do not edit.
operator:
  cluster:
  - apiGroups:
    - userruntime.dev
    resources:
    - userruntimes
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - userruntime.dev
    resources:
    - runtimeprofiles
    - datanodes
    verbs:
    - list
    - watch
  - apiGroups:
    - userruntime.dev
    resources:
    - userruntimes/status
    - runtimeprofiles/status
    verbs:
    - patch
  - apiGroups:
    - userruntime.dev
    resources:
    - userhomes
    verbs:
    - get
    - list
    - watch
    - create
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - list
    - watch
  defaultProfile:
  - apiGroups:
    - userruntime.dev
    resources:
    - runtimeprofiles
    verbs:
    - create
  system:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - get
    - update
    resourceNames:
    - userruntime-operator
  runtime:
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - list
    - watch
    - create
  - apiGroups:
    - userruntime.dev
    resources:
    - userruntimes/finalizers
    verbs:
    - update
agent:
  cluster:
  - apiGroups:
    - userruntime.dev
    resources:
    - runtimeprofiles
    verbs:
    - list
    - watch
  - apiGroups:
    - userruntime.dev
    resources:
    - userhomes
    verbs:
    - get
    - list
  - apiGroups:
    - userruntime.dev
    resources:
    - datanodes
    verbs:
    - list
    - watch
    - create
    - patch
  - apiGroups:
    - userruntime.dev
    resources:
    - datanodes/status
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - get
  runtime:
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods/status
    verbs:
    - patch
