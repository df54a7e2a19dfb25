# Written by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: userruntime-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Source: userruntime/templates/namespaces.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: "userruntime"
  labels:
    # No stricter level allows hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled

---
# Source: userruntime/templates/network-policies.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: userruntime-runtimes
  namespace: "userruntime"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: userruntime}
  policyTypes: [Ingress, Egress]
  ingress:
  - from:
    - namespaceSelector: {}
      podSelector:
        matchExpressions:
        - {key: app.kubernetes.io/managed-by, operator: NotIn, values: [userruntime]}
  egress:
  - to:
    # Some network plugins apply an ipBlock only to addresses outside the cluster.
    - namespaceSelector: {}
      podSelector:
        matchExpressions:
        - {key: app.kubernetes.io/managed-by, operator: NotIn, values: [userruntime]}
    - ipBlock:
        cidr: "0.0.0.0/0"
        except: ["169.254.0.0/16","168.63.129.16/32","100.100.100.200/32"]
    - ipBlock:
        cidr: "::/0"
        except: ["fe80::/10","fd00:ec2::254/128","fd00:ec2::23/128","fd20:ce::254/128"]
  # A node's DNS cache, or the cloud's resolver, often has a link-local address.
  - to: [{ipBlock: {cidr: 169.254.0.0/16}}]
    ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
# Source: userruntime/templates/network-policies.yaml
# The metrics name every user, so no runtime may read them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: userruntime-metrics
  namespace: userruntime-system
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: userruntime}
    matchExpressions:
    - {key: app.kubernetes.io/component, operator: In, values: [operator, agent]}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector: {}
      podSelector:
        matchExpressions:
        - {key: app.kubernetes.io/managed-by, operator: NotIn, values: [userruntime]}

---
# Source: userruntime/templates/agent.yaml
# GKE allows this priority class only in a namespace that has a quota for it. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: userruntime-agent
  namespace: userruntime-system
spec:
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
---
# Source: userruntime/templates/disruption-budgets.yaml
# An eviction of a held pod is refused, and the operator takes the label off when the hold ends.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: userruntime-held
  namespace: "userruntime"
spec:
  selector:
    matchLabels: {userruntime.dev/held: "true"}
  # "All of them". maxUnavailable and percentages need an owner with a scale subresource.
  minAvailable: 1000000

---
# Source: userruntime/templates/accounts.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: userruntime-agent
  namespace: userruntime-system
---
# Source: userruntime/templates/accounts.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: userruntime-operator
  namespace: userruntime-system
---
# Source: userruntime/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: userruntime-settings
  namespace: userruntime-system
data:
  settings.json: "{\"agentTolerations\":[{\"operator\":\"Exists\"}],\"dataNodeSelector\":{},\"dataRoots\":[\"/opt/mao-data\"],\"defaultProfile\":{\"mounts\":[{\"hostPath\":\"/opt/mao-data/uploads/{user}\",\"name\":\"uploads\"},{\"hostPath\":\"/opt/mao-data/share\",\"name\":\"share\",\"readOnly\":true}],\"namespaces\":[\"userruntime\"],\"template\":{\"spec\":{\"containers\":[{\"command\":[\"sleep\",\"infinity\"],\"env\":[{\"name\":\"MAO_CONTAINER_USER_ID\",\"value\":\"{user}\"},{\"name\":\"MAO_UPLOAD_DIR\",\"value\":\"/opt/mao-data/uploads\"},{\"name\":\"MAO_SHARE_DIR\",\"value\":\"/opt/mao-data/share\"}],\"image\":\"busybox:stable\",\"name\":\"runtime\",\"resources\":{\"limits\":{\"cpu\":\"2\",\"ephemeral-storage\":\"2Gi\",\"memory\":\"2Gi\"},\"requests\":{\"cpu\":\"10m\",\"ephemeral-storage\":\"16Mi\",\"memory\":\"32Mi\"}}}]}}},\"readOnlyRoots\":[],\"runtimeNamespaces\":[\"userruntime\"],\"systemNamespace\":\"userruntime-system\"}"

---
# Source: userruntime/templates/crds.yaml
# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: datanodes.userruntime.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: userruntime.dev
  scope: Cluster
  names:
    kind: DataNode
    listKind: DataNodeList
    plural: datanodes
    singular: datanode
    shortNames:
    - dn
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Users
      type: integer
      jsonPath: .status.userCount
    - name: Retired
      type: date
      jsonPath: .spec.retiredAt
    - name: Problem
      type: string
      jsonPath: .status.disks[*].problem
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    selectableFields:
    - jsonPath: .status.userCount
    schema:
      openAPIV3Schema:
        description: Which users have directories on one node. Its node agent creates it and keeps it
          current.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 63
          spec:
            properties:
              retiredAt:
                format: date-time
                maxLength: 40
                type: string
                description: When an admin declared the node gone. Its agent removes this if it returns.
              retiredDisks:
                description: The IDs of lost disks, for which no user waits any longer.
                items:
                  maxLength: 253
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
            description: What `kubectl userruntime retire` has set.
          status:
            properties:
              observedGeneration:
                default: -1
                description: The generation that the node agent last saw.
                type: integer
              userCount:
                default: 0
                description: How many users have a directory on this node.
                type: integer
              disks:
                description: One for each data root.
                items:
                  properties:
                    root:
                      description: The data root.
                      maxLength: 1024
                      type: string
                    id:
                      maxLength: 253
                      type: string
                      description: A random ID, which is stored in the data root. Missing if that file
                        cannot be read.
                    stamp:
                      maxLength: 253
                      type: string
                      description: Tells a disk that two nodes mount from a copy of it, which has the
                        same ID.
                    scanned:
                      description: The profiles' paths that have been searched for users.
                      items:
                        maxLength: 2049
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    occupied:
                      description: The paths that had users when they were last searched, of any NodeLocal
                        profile ever.
                      items:
                        maxLength: 2049
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    userPaths:
                      description: The same, on Shared storage too. No profile may give such a path another
                        meaning.
                      items:
                        maxLength: 2049
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    users:
                      description: The users who have a directory here.
                      items:
                        maxLength: 253
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    usersWithCopies:
                      description: Those of them who were last seen to have one on another node too.
                      items:
                        maxLength: 253
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    problem:
                      maxLength: 2048
                      type: string
                      description: Why some of it cannot be searched.
                  required:
                  - root
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              knownDisks:
                description: The disks on any node that are known to hold users. The data roots store
                  this list.
                items:
                  properties:
                    id:
                      description: The disk's ID.
                      maxLength: 253
                      type: string
                    node:
                      description: The node that last had it.
                      maxLength: 253
                      type: string
                  required:
                  - id
                  - node
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              filledShares:
                description: The shared mounts that hold a file on this node.
                items:
                  maxLength: 2049
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
            description: The node agent's report.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
    subresources:
      status: {}
---
# Source: userruntime/templates/crds.yaml
# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runtimeprofiles.userruntime.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: userruntime.dev
  scope: Cluster
  names:
    kind: RuntimeProfile
    listKind: RuntimeProfileList
    plural: runtimeprofiles
    singular: runtimeprofile
    shortNames:
    - rp
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Runtimes
      type: integer
      jsonPath: .status.runtimes
    - name: Updated
      type: integer
      jsonPath: .status.updated
    - name: Waiting
      type: integer
      jsonPath: .status.waiting
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Rollout
      type: string
      jsonPath: .status.conditions[?(@.type=="UpToDate")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="UpToDate")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    selectableFields:
    - jsonPath: .spec.storage
    schema:
      openAPIV3Schema:
        description: The host directories and the pod template that an admin grants to each user.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 63
          spec:
            properties:
              namespaces:
                default:
                - userruntime
                description: The namespaces whose UserRuntimes may use this profile.
                items:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: use lower-case letters, digits and '-', with no '-' at either end
                    rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              storage:
                default: NodeLocal
                description: NodeLocal keeps each user on one node. Shared says that all nodes mount one
                  filesystem.
                enum:
                - NodeLocal
                - Shared
                type: string
                x-kubernetes-validations:
                - message: storage cannot change; create another profile
                  rule: self == oldSelf
              node:
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: use lower-case letters, digits, '-' and '.'
                  rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$')
                description: The node that every user of this profile lives on.
              reservedNames:
                description: Names that no user or agent may have, and that no '*' matches.
                items:
                  maxLength: 128
                  type: string
                  x-kubernetes-validations:
                  - message: use letters, digits and ._@+-, starting with a letter or digit
                    rule: self.matches(r'^([A-Za-z0-9][A-Za-z0-9._@+-]*)$')
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
              mounts:
                description: The host directories of every pod.
                items:
                  properties:
                    name:
                      description: The volume's name. A sidecar can mount it by this name.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: use lower-case letters, digits and '-', with no '-' at either end
                        rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                      - message: drop the prefix userruntime-
                        rule: '!self.matches(r''^userruntime-'')'
                    hostPath:
                      description: The directory on the node. {user} and {agent} each stand for a whole
                        segment.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: write the path without '.' and '..' segments
                        rule: '!self.matches(r''(^|/)\.\.?(/|$)'')'
                      - message: remove the control character from the path
                        rule: '!self.matches(r''[\x00-\x1f\x7f]'')'
                      - message: use an absolute path beneath '/', such as /opt/mao-data/share
                        rule: self.matches(r'^(/+[^/].*)$')
                      - message: a placeholder is {user} or {agent} and fills a whole segment; '*' is
                          not allowed
                        rule: self.matches(r'^((/([^/{}*]*|\{user\}|\{agent\}))+)$')
                    mountPath:
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: write the path without '.' and '..' segments
                        rule: '!self.matches(r''(^|/)\.\.?(/|$)'')'
                      - message: remove the control character from the path
                        rule: '!self.matches(r''[\x00-\x1f\x7f]'')'
                      - message: use an absolute path beneath '/', such as /opt/mao-data/share
                        rule: self.matches(r'^(/+[^/].*)$')
                      - message: a placeholder is {user} or {agent} and fills a whole segment; '*' is
                          not allowed
                        rule: self.matches(r'^((/([^/{}*]*|\{user\}|\{agent\}))+)$')
                      description: Where the container sees it. The default is hostPath.
                    readOnly:
                      default: false
                      description: Writes from the pod fail with EROFS.
                      type: boolean
                    sharedWritable:
                      default: false
                      description: Confirms that several users may write to this directory.
                      type: boolean
                    create:
                      default: true
                      description: False makes a missing directory an error.
                      type: boolean
                    mode:
                      default: '0755'
                      description: The mode of a newly created directory.
                      maxLength: 4
                      type: string
                      x-kubernetes-validations:
                      - message: use an octal mode such as "0755"
                        rule: self.matches(r'^([01]?[0-7]{3})$')
                  required:
                  - name
                  - hostPath
                  type: object
                  x-kubernetes-validations:
                  - message: 'every user could write here: put {user} in hostPath, or set readOnly or
                      sharedWritable'
                    rule: self.readOnly || self.sharedWritable || self.hostPath.contains('{user}')
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              workspaces:
                properties:
                  root:
                    description: The directory that workspaces are relative to.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: write the path without '.' and '..' segments
                      rule: '!self.matches(r''(^|/)\.\.?(/|$)'')'
                    - message: remove the control character from the path
                      rule: '!self.matches(r''[\x00-\x1f\x7f]'')'
                    - message: use an absolute path beneath '/', such as /opt/mao-data/share
                      rule: self.matches(r'^(/+[^/].*)$')
                    - message: put placeholders in allow, not in root
                      rule: '!self.matches(r''[{}*]'')'
                  allow:
                    description: A workspace must match one of these patterns in full.
                    items:
                      properties:
                        path:
                          description: A pattern whose segments are literals, prefix* or prefix{user}.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: write the path without '.' and '..' segments
                            rule: '!self.matches(r''(^|/)\.\.?(/|$)'')'
                          - message: remove the control character from the path
                            rule: '!self.matches(r''[\x00-\x1f\x7f]'')'
                          - message: use a path relative to the profile's workspaces.root
                            rule: self.matches(r'^([^/].*)$')
                          - message: each segment is a literal, prefix* or prefix{user}
                            rule: self.matches(r'^([^/{}*]*(\*|\{user\})?(/[^/{}*]*(\*|\{user\})?)*)$')
                        sharedWritable:
                          default: false
                          description: Confirms that several users may write to the directories that match.
                          type: boolean
                      required:
                      - path
                      type: object
                      x-kubernetes-validations:
                      - message: 'every user could write here: put {user} in path, or set sharedWritable'
                        rule: self.sharedWritable || self.path.contains('{user}')
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - path
                    x-kubernetes-list-type: map
                required:
                - root
                - allow
                type: object
                description: The directories that a UserRuntime may ask for in addition.
              template:
                properties:
                  metadata:
                    properties:
                      labels:
                        maxProperties: 64
                        type: object
                        description: Labels for every pod.
                        additionalProperties:
                          maxLength: 32768
                          type: string
                      annotations:
                        maxProperties: 64
                        type: object
                        description: Annotations for every pod.
                        additionalProperties:
                          maxLength: 32768
                          type: string
                    type: object
                    description: Labels and annotations for every pod.
                  spec:
                    properties:
                      containers:
                        description: The first container gets the mounts and the UserRuntime's overrides.
                        items:
                          properties:
                            name:
                              description: The container's name.
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: use lower-case letters, digits and '-', with no '-' at either
                                  end
                                rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                            command:
                              items:
                                maxLength: 32768
                                type: string
                              maxItems: 256
                              type: array
                              description: The entrypoint.
                              x-kubernetes-list-type: atomic
                            args:
                              items:
                                maxLength: 32768
                                type: string
                              maxItems: 256
                              type: array
                              description: Its arguments.
                              x-kubernetes-list-type: atomic
                            workingDir:
                              maxLength: 32768
                              type: string
                              description: The directory that it starts in.
                            env:
                              items:
                                properties:
                                  name:
                                    description: The variable's name.
                                    maxLength: 253
                                    type: string
                                  value:
                                    maxLength: 32768
                                    type: string
                                    description: Its value.
                                required:
                                - name
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 256
                              type: array
                              description: The environment.
                              x-kubernetes-list-type: atomic
                            volumeMounts:
                              items:
                                properties:
                                  name:
                                    description: A volume of the template, or one of the profile's mounts.
                                    maxLength: 63
                                    type: string
                                    x-kubernetes-validations:
                                    - message: use lower-case letters, digits and '-', with no '-' at
                                        either end
                                      rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                                required:
                                - name
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 64
                              type: array
                              description: Mounts in addition to the profile's, which only the first container
                                gets unasked.
                              x-kubernetes-list-type: atomic
                            securityContext:
                              properties:
                                capabilities:
                                  description: All are dropped unless drop is set.
                                  properties: {}
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              description: No capabilities and no privilege escalation, unless set.
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      initContainers:
                        items:
                          properties:
                            name:
                              description: The container's name.
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: use lower-case letters, digits and '-', with no '-' at either
                                  end
                                rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                            command:
                              items:
                                maxLength: 32768
                                type: string
                              maxItems: 256
                              type: array
                              description: The entrypoint.
                              x-kubernetes-list-type: atomic
                            args:
                              items:
                                maxLength: 32768
                                type: string
                              maxItems: 256
                              type: array
                              description: Its arguments.
                              x-kubernetes-list-type: atomic
                            workingDir:
                              maxLength: 32768
                              type: string
                              description: The directory that it starts in.
                            env:
                              items:
                                properties:
                                  name:
                                    description: The variable's name.
                                    maxLength: 253
                                    type: string
                                  value:
                                    maxLength: 32768
                                    type: string
                                    description: Its value.
                                required:
                                - name
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 256
                              type: array
                              description: The environment.
                              x-kubernetes-list-type: atomic
                            volumeMounts:
                              items:
                                properties:
                                  name:
                                    description: A volume of the template, or one of the profile's mounts.
                                    maxLength: 63
                                    type: string
                                    x-kubernetes-validations:
                                    - message: use lower-case letters, digits and '-', with no '-' at
                                        either end
                                      rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                                required:
                                - name
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 64
                              type: array
                              description: Mounts in addition to the profile's, which only the first container
                                gets unasked.
                              x-kubernetes-list-type: atomic
                            securityContext:
                              properties:
                                capabilities:
                                  description: All are dropped unless drop is set.
                                  properties: {}
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                              description: No capabilities and no privilege escalation, unless set.
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 16
                        type: array
                        description: Containers that run first, and native sidecars.
                        x-kubernetes-list-type: atomic
                      securityContext:
                        description: uid 1000, gid 1000 and the default seccomp profile, unless set.
                        properties: {}
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      terminationGracePeriodSeconds:
                        maximum: 3600
                        minimum: 1
                        type: integer
                        description: 10 unless set. Zero would let a new pod start beside the old one.
                      nodeSelector:
                        maxProperties: 64
                        type: object
                        description: Labels that the node must have.
                        additionalProperties:
                          maxLength: 32768
                          type: string
                      affinity:
                        properties:
                          nodeAffinity:
                            properties:
                              requiredDuringSchedulingIgnoredDuringExecution:
                                properties:
                                  nodeSelectorTerms:
                                    description: Alternatives, of which a node must meet one.
                                    items:
                                      properties:
                                        matchFields:
                                          items:
                                            description: A Kubernetes type. Fields that are not listed
                                              pass through unchanged.
                                            properties: {}
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          maxItems: 16
                                          type: array
                                          description: The operator adds the user's node to these.
                                          x-kubernetes-list-type: atomic
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    maxItems: 16
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - nodeSelectorTerms
                                type: object
                                description: The nodes that may be chosen.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            description: Rules about nodes.
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        description: Scheduling rules.
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        items:
                          description: A Kubernetes type. Fields that are not listed pass through unchanged.
                          properties: {}
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 64
                        type: array
                        description: An unreachable node is tolerated for ever, unless that taint is listed.
                        x-kubernetes-list-type: atomic
                      volumes:
                        items:
                          properties:
                            name:
                              description: The volume's name.
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: use lower-case letters, digits and '-', with no '-' at either
                                  end
                                rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$')
                            hostPath:
                              description: 'Not allowed here: host directories go in the profile''s mounts.'
                              properties: {}
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: list host directories under spec.mounts, where they are checked
                            rule: '!has(self.hostPath)'
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 64
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                        description: Volumes of any type but hostPath.
                      restartPolicy:
                        type: string
                        description: 'Always Never: the operator replaces a pod that ends, so that its
                          directories are checked.'
                        enum:
                        - Never
                      nodeName:
                        maxLength: 253
                        type: string
                        description: 'Not allowed here: use the profile''s node.'
                    required:
                    - containers
                    type: object
                    description: An ordinary pod spec.
                    x-kubernetes-validations:
                    - message: remove nodeName and set the profile's spec.node
                      rule: '!has(self.nodeName)'
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
                description: The pod. {user} and {agent} are replaced in env, command, args, workingDir,
                  and in the names of Secrets and ConfigMaps.
              quota:
                properties:
                  disk:
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: use a size such as 500Mi or 10Gi
                      rule: self.matches(r'^([0-9]{1,9}(\.[0-9]{1,3})?(Ti|Gi|Mi|Ki|T|G|M|k))$')
                    - message: use a size above zero
                      rule: self.matches(r'^(.*[1-9].*)$')
                    description: What all of one user's own directories may take up together.
                  overrides:
                    description: Limits for single users.
                    items:
                      properties:
                        user:
                          description: The user, as in a UserRuntime.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: use letters, digits and ._@+-, starting with a letter or digit
                            rule: self.matches(r'^([A-Za-z0-9][A-Za-z0-9._@+-]*)$')
                        disk:
                          description: Their limit, in place of the profile's.
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: use a size such as 500Mi or 10Gi
                            rule: self.matches(r'^([0-9]{1,9}(\.[0-9]{1,3})?(Ti|Gi|Mi|Ki|T|G|M|k))$')
                          - message: use a size above zero
                            rule: self.matches(r'^(.*[1-9].*)$')
                      required:
                      - user
                      - disk
                      type: object
                    maxItems: 1024
                    type: array
                    x-kubernetes-list-map-keys:
                    - user
                    x-kubernetes-list-type: map
                type: object
                description: A limit on each user's disk use. There is none unless it is set.
              lifecycle:
                properties:
                  startOnFirstUse:
                    default: false
                    description: A new runtime is idle until somebody wakes it.
                    type: boolean
                  idleTimeout:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration such as 90s, 60m, 1h30m or 3d
                      rule: self.matches(r'^(([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?)$')
                    - message: use a duration above zero, or leave the field out to turn it off
                      rule: self.matches(r'^(.*[1-9].*)$')
                    description: Stops a pod this long after its last activity. Off unless set.
                  maxLifetime:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration such as 90s, 60m, 1h30m or 3d
                      rule: self.matches(r'^(([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?)$')
                    - message: use a duration above zero, or leave the field out to turn it off
                      rule: self.matches(r'^(.*[1-9].*)$')
                    description: Replaces a pod at this age. Off unless set.
                type: object
                description: When pods are stopped or renewed.
              rollout:
                properties:
                  maxUnavailable:
                    x-kubernetes-int-or-string: true
                    maxLength: 4
                    default: 10%
                    description: 'How many runtimes a rollout may have down: a count, or a share of those
                      not stopped.'
                    x-kubernetes-validations:
                    - message: use a count of 1 or more, or a percentage from 1% to 100%; to stop, set
                        paused
                      rule: 'type(self) == int ? self >= 1 : self.matches(r''^(100|[1-9][0-9]?)%$'')'
                  minReadySeconds:
                    default: 10
                    description: How long a new pod must stay ready before the next replacement takes
                      its slot.
                    maximum: 86400
                    minimum: 0
                    type: integer
                  busyDeadline:
                    default: 1h
                    description: How long a hold may put a replacement or a drain off, or Never for no
                      limit.
                    maxLength: 32
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration such as 90s, 60m or 1h30m, or Never
                      rule: self.matches(r'^(([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?|Never)$')
                  readyDeadline:
                    default: 5m
                    description: How long a pod may run on a new template, and not get ready, before that
                      counts as failed.
                    maxLength: 32
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration such as 90s, 60m or 1h30m, or Never
                      rule: self.matches(r'^(([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?|Never)$')
                  paused:
                    default: false
                    description: Stops paced replacements, except those that take access away.
                    type: boolean
                type: object
                description: How an edit to this profile reaches running pods.
            required:
            - template
            type: object
            description: The mounts, the pod template and the pace of change.
            x-kubernetes-validations:
            - message: 'a sharedWritable directory would become one per node: set node, or storage: Shared'
              rule: self.storage == 'Shared' || has(self.node) || ((!has(self.mounts) || self.mounts.all(m,
                m.readOnly || m.hostPath.contains('{user}'))) && (!has(self.workspaces) || self.workspaces.allow.all(w,
                w.path.contains('{user}'))))
          status:
            properties:
              observedGeneration:
                default: -1
                description: The generation that this status describes.
                type: integer
              conditions:
                description: Ready (is the profile valid) and UpToDate (is the rollout done); Stalled
                  and DataNodesReported only while they apply.
                items:
                  properties:
                    type:
                      description: The aspect that this condition reports.
                      maxLength: 253
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 253
                      type: string
                    message:
                      default: ''
                      description: The cause, for people.
                      maxLength: 2048
                      type: string
                    observedGeneration:
                      default: 0
                      description: The generation that this condition describes.
                      type: integer
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      maxLength: 40
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              accepted:
                properties:
                  paths:
                    description: The paths that this profile mounts.
                    items:
                      properties:
                        path:
                          description: A mount's host path or a workspace pattern.
                          maxLength: 2049
                          type: string
                        writable:
                          description: Whether pods may write to it.
                          type: boolean
                      required:
                      - path
                      - writable
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  reservedNames:
                    description: The names that it keeps from users.
                    items:
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: use letters, digits and ._@+-, starting with a letter or digit
                        rule: self.matches(r'^([A-Za-z0-9][A-Za-z0-9._@+-]*)$')
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  objectNames:
                    items:
                      maxLength: 1024
                      type: string
                    type: array
                    description: Its Secrets and ConfigMaps whose names have a placeholder, as namespace/kind/name.
                    x-kubernetes-list-type: atomic
                type: object
                description: The last valid layout. Another profile that conflicts with it is refused.
              workingTemplate:
                description: The last template that worked. Pods go back to it if a newer one fails.
                properties: {}
                type: object
                x-kubernetes-preserve-unknown-fields: true
              closedNodes:
                items:
                  maxLength: 253
                  type: string
                type: array
                description: 'The data nodes that should get no new user: cordoned, tainted, or with an
                  empty share.'
                x-kubernetes-list-type: atomic
              runtimes:
                default: 0
                description: UserRuntimes that name this profile.
                type: integer
              updated:
                default: 0
                description: Runtimes that are available on the current plan.
                type: integer
              updating:
                default: 0
                description: Runtimes whose pod is starting or being replaced.
                type: integer
              waiting:
                default: 0
                description: Runtimes whose replacement waits for a slot, a hold, a node or the end of
                  a pause.
                type: integer
              failed:
                default: 0
                description: Runtimes that cannot run on the current plan.
                type: integer
              stopped:
                default: 0
                description: Idle and suspended runtimes.
                type: integer
            type: object
            description: Whether the profile is valid, and how far its rollout has come.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
    subresources:
      status: {}
---
# Source: userruntime/templates/crds.yaml
# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: userhomes.userruntime.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: userruntime.dev
  scope: Cluster
  names:
    kind: UserHome
    listKind: UserHomeList
    plural: userhomes
    singular: userhome
    shortNames:
    - uh
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: User
      type: string
      jsonPath: .spec.user
    - name: Node
      type: string
      jsonPath: .spec.node
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    selectableFields:
    - jsonPath: .spec.user
    - jsonPath: .spec.node
    schema:
      openAPIV3Schema:
        description: The node that holds one user's data. It outlives the user's runtimes.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 63
          spec:
            properties:
              user:
                description: The user, as in a UserRuntime.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: use letters, digits and ._@+-, starting with a letter or digit
                  rule: self.matches(r'^([A-Za-z0-9][A-Za-z0-9._@+-]*)$')
                - message: user cannot change; create another UserHome
                  rule: self == oldSelf
              node:
                description: The node that holds the user's directories. `kubectl userruntime move` changes
                  it.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: use lower-case letters, digits, '-' and '.'
                  rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$')
            required:
            - user
            - node
            type: object
            description: Whose data, and on which node.
        required:
        - spec
        type: object
---
# Source: userruntime/templates/crds.yaml
# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: userruntimes.userruntime.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: userruntime.dev
  scope: Namespaced
  names:
    kind: UserRuntime
    listKind: UserRuntimeList
    plural: userruntimes
    singular: userruntime
    shortNames:
    - ur
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: User
      type: string
      jsonPath: .spec.user
    - name: Agent
      type: string
      jsonPath: .spec.agent
      priority: 1
    - name: Profile
      type: string
      jsonPath: .spec.profileName
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Up-to-date
      type: string
      jsonPath: .status.conditions[?(@.type=="UpToDate")].status
    - name: Node
      type: string
      jsonPath: .status.node
    - name: Disk
      type: string
      jsonPath: .status.disk.used
    - name: Quota
      type: string
      jsonPath: .status.disk.limit
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    selectableFields:
    - jsonPath: .spec.user
    - jsonPath: .spec.agent
    - jsonPath: .spec.profileName
    - jsonPath: .status.phase
    - jsonPath: .status.node
    - jsonPath: .status.replacement.holdsSlot
    schema:
      openAPIV3Schema:
        description: One user's Pod, with the host directories that a RuntimeProfile grants to that user.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 63
          spec:
            properties:
              user:
                description: 'The user''s directory name, exactly as given. Quote it: YAML reads 010 as
                  the number 8.'
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: use letters, digits and ._@+-, starting with a letter or digit
                  rule: self.matches(r'^([A-Za-z0-9][A-Za-z0-9._@+-]*)$')
                - message: user cannot change; create another UserRuntime
                  rule: self == oldSelf
              agent:
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: use letters, digits and ._@+-, starting with a letter or digit
                  rule: self.matches(r'^([A-Za-z0-9][A-Za-z0-9._@+-]*)$')
                description: For one pod per user and agent. It cannot be changed, added or removed.
              profileName:
                default: default
                description: The RuntimeProfile that supplies the mounts and the pod template.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: use lower-case letters, digits, '-' and '.'
                  rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$')
              suspend:
                default: false
                description: True removes the pod and keeps the data.
                type: boolean
              image:
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: name an image, with no spaces around it
                  rule: self.matches(r'^([!-~]+)$')
                description: Replaces the image of the profile's first container.
              command:
                items:
                  maxLength: 32768
                  type: string
                maxItems: 256
                type: array
                description: Replaces the command of the profile's first container.
                x-kubernetes-list-type: atomic
              args:
                items:
                  maxLength: 32768
                  type: string
                maxItems: 256
                type: array
                description: Replaces the arguments of the profile's first container.
                x-kubernetes-list-type: atomic
              resources:
                properties:
                  requests:
                    maxProperties: 16
                    type: object
                    description: What the scheduler reserves.
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 32
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  limits:
                    maxProperties: 16
                    type: object
                    description: What the container may use at most.
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 32
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                type: object
                description: Replaces the resources of the profile's first container.
              hostAliases:
                items:
                  properties:
                    ip:
                      description: The address.
                      maxLength: 45
                      minLength: 2
                      type: string
                    hostnames:
                      description: The names that resolve to it.
                      items:
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: use lower-case letters, digits, '-' and '.'
                          rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$')
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - ip
                  - hostnames
                  type: object
                maxItems: 32
                type: array
                description: Replaces the profile's entries for /etc/hosts.
                x-kubernetes-list-type: atomic
              env:
                description: Literal variables, merged by name over those of the profile's first container.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: use printable ASCII without '='
                        rule: self.matches(r'^([ -<>-~]+)$')
                    value:
                      default: ''
                      description: Its value, passed exactly as written.
                      maxLength: 32768
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              workspaces:
                description: More directories to mount, relative to the profile's workspace root and allowed
                  by it.
                items:
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: write the path without '.' and '..' segments
                    rule: '!self.matches(r''(^|/)\.\.?(/|$)'')'
                  - message: remove the control character from the path
                    rule: '!self.matches(r''[\x00-\x1f\x7f]'')'
                  - message: use a path relative to the profile's workspaces.root
                    rule: self.matches(r'^([^/].*)$')
                maxItems: 128
                type: array
                x-kubernetes-list-type: set
            required:
            - user
            type: object
            description: Whose pod this is, and how it differs from the profile's template.
            x-kubernetes-validations:
            - message: agent cannot be changed, added or removed; create another UserRuntime
              rule: 'has(self.agent) ? has(oldSelf.agent) && self.agent == oldSelf.agent : !has(oldSelf.agent)'
          status:
            properties:
              observedGeneration:
                default: -1
                description: The generation that this status describes.
                type: integer
              phase:
                enum:
                - Pending
                - Running
                - Replacing
                - Idle
                - Suspended
                - Failed
                type: string
                description: A summary for display. Programs should read the conditions.
              conditions:
                description: Ready and UpToDate; Reconciling, Stalled, WithinQuota and AnnotationsValid
                  only while they apply.
                items:
                  properties:
                    type:
                      description: The aspect that this condition reports.
                      maxLength: 253
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 253
                      type: string
                    message:
                      default: ''
                      description: The cause, for people.
                      maxLength: 2048
                      type: string
                    observedGeneration:
                      default: 0
                      description: The generation that this condition describes.
                      type: integer
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      maxLength: 40
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              podUID:
                maxLength: 253
                type: string
                description: The pod that this status describes.
              node:
                maxLength: 253
                type: string
                description: The pod's node.
              podIP:
                maxLength: 253
                type: string
                description: The pod's address.
              mountFingerprint:
                maxLength: 253
                type: string
                description: The mount fingerprint of the latest pod that started.
              firstReadyAt:
                format: date-time
                maxLength: 40
                type: string
                description: When this pod first became ready.
              activatedAt:
                format: date-time
                maxLength: 40
                type: string
                description: When the runtime was created, woken or resumed.
              accessRevokedAt:
                format: date-time
                maxLength: 40
                type: string
                description: Since when the pod has had access that its profile no longer grants.
              held:
                type: boolean
                description: True while a hold lasts.
              heldSince:
                format: date-time
                maxLength: 40
                type: string
                description: Since when something has waited for holds to end. busyDeadline counts from
                  here.
              drainHeldSince:
                format: date-time
                maxLength: 40
                type: string
                description: 'The same for an eviction: since when the pod has been held on a cordoned
                  node.'
              releasedAt:
                format: date-time
                maxLength: 40
                type: string
                description: When the last hold ended.
              lapsedHolds:
                items:
                  maxLength: 253
                  type: string
                type: array
                description: The holds that were not renewed in time, each as holder/renewal.
                x-kubernetes-list-type: atomic
              lastActive:
                maxLength: 253
                type: string
                description: The last-active annotation that the operator has acted on.
              lastActiveSeenAt:
                format: date-time
                maxLength: 40
                type: string
                description: When it did, by its own clock.
              busyUntil:
                maxLength: 253
                type: string
                description: The busy-until annotation that the operator has acted on.
              restartAt:
                maxLength: 253
                type: string
                description: The restart-at annotation that the pod was created with.
              replacement:
                properties:
                  cause:
                    description: Why the pod was replaced.
                    maxLength: 253
                    type: string
                  message:
                    description: The change, in words.
                    maxLength: 2048
                    type: string
                  podUID:
                    description: The pod that was replaced.
                    maxLength: 253
                    type: string
                  startedAt:
                    description: When the replacement began.
                    format: date-time
                    maxLength: 40
                    type: string
                  completedAt:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: When the successor counted as available.
                  holdsSlot:
                    default: false
                    description: Whether this runtime counts against the profile's maxUnavailable.
                    type: boolean
                  failures:
                    default: 0
                    description: How many pods in a row ended or vanished soon after their start.
                    type: integer
                  notBefore:
                    format: date-time
                    maxLength: 40
                    type: string
                    description: The end of the back-off before the next pod.
                  lastWords:
                    maxLength: 2048
                    type: string
                    description: The end of the old pod's log, if it ended by itself.
                  node:
                    maxLength: 253
                    type: string
                    description: The node on which the successor takes the old pod's place.
                required:
                - cause
                - message
                - podUID
                - startedAt
                type: object
                description: The current or last replacement.
              history:
                items:
                  properties:
                    at:
                      description: When it began.
                      format: date-time
                      maxLength: 40
                      type: string
                    cause:
                      description: Why the pod was replaced.
                      maxLength: 253
                      type: string
                    message:
                      description: The change, in words.
                      maxLength: 2048
                      type: string
                    lastWords:
                      maxLength: 2048
                      type: string
                      description: The end of the old pod's log, if it ended by itself.
                  required:
                  - at
                  - cause
                  - message
                  type: object
                type: array
                description: The three replacements before that one, newest first.
                x-kubernetes-list-type: atomic
              templateFailure:
                properties:
                  template:
                    description: The template's fingerprint.
                    maxLength: 253
                    type: string
                  reason:
                    description: How the pod failed.
                    maxLength: 253
                    type: string
                  message:
                    description: The same, in words.
                    maxLength: 2048
                    type: string
                  blame:
                    enum:
                    - Unpulled
                    - Suspected
                    - Confirmed
                    - Retrying
                    - Dismissed
                    type: string
                    description: Suspected while the last working template is tried. Confirmed, which
                      halts the rollout, if that one works, and Retrying when the new one gets its second
                      chance. Dismissed if both fail. Unpulled, which halts it too, while the new image
                      cannot be pulled.
                  since:
                    description: When the blame last changed.
                    format: date-time
                    maxLength: 40
                    type: string
                  pods:
                    default: 0
                    description: How many pods have failed on the template.
                    type: integer
                required:
                - template
                - reason
                - message
                - since
                type: object
                description: How a pod failed on a template that has not worked for anybody yet.
              lostPodNode:
                maxLength: 253
                type: string
                description: On Shared storage, the node on which a stopped or force-deleted pod may still
                  run.
              lostPodAt:
                format: date-time
                maxLength: 40
                type: string
                description: When that pod left the API.
              lastExit:
                properties:
                  container:
                    description: The container that ended.
                    maxLength: 253
                    type: string
                  exitCode:
                    description: Its exit code.
                    type: integer
                  reason:
                    default: ''
                    description: The kubelet's word for it, such as OOMKilled.
                    maxLength: 253
                    type: string
                  message:
                    default: ''
                    description: Its termination message, or the end of its log.
                    maxLength: 2048
                    type: string
                required:
                - container
                - exitCode
                type: object
                description: How a container last ended by itself.
              disk:
                properties:
                  used:
                    description: What the user's own directories took up when they were last measured.
                    maxLength: 253
                    type: string
                  limit:
                    description: The user's quota.
                    maxLength: 253
                    type: string
                required:
                - used
                - limit
                type: object
                description: Only for a user who has a quota.
              diskStop:
                properties:
                  reason:
                    description: QuotaExceeded or DiskFull.
                    maxLength: 253
                    type: string
                  message:
                    description: What the node agent saw.
                    maxLength: 2048
                    type: string
                required:
                - reason
                - message
                type: object
                description: Why the pod was stopped for what it wrote. A wake clears it.
            type: object
            description: What the operator last saw and did.
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
    subresources:
      status: {}


---
# Source: userruntime/templates/accounts.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: userruntime-agent
rules:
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
  - ""
  resources:
  - nodes
  verbs:
  - get
---
# Source: userruntime/templates/accounts.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: userruntime-operator
rules:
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
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - userruntime.dev
  resources:
  - runtimeprofiles
  verbs:
  - create
---
# Source: userruntime/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: userruntime-admin
rules:
- {apiGroups: [userruntime.dev], resources: [runtimeprofiles, userhomes, datanodes], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [userruntime.dev], resources: [userruntimes], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
---
# Source: userruntime/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: userruntime-backend
rules:
- {apiGroups: [userruntime.dev], resources: [runtimeprofiles], verbs: [get]}
# To use the host's disk only where the user lives, and to record a new user's first write.
- {apiGroups: [userruntime.dev], resources: [userhomes], verbs: [get, list, create]}
- {apiGroups: [userruntime.dev], resources: [datanodes], verbs: [list]}
---
# Source: userruntime/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: userruntime-viewer
rules:
- {apiGroups: [userruntime.dev], resources: [userruntimes, runtimeprofiles, userhomes, datanodes], verbs: [get, list, watch]}
---
# Source: userruntime/templates/accounts.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: userruntime-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: userruntime-agent}
subjects: [{"kind":"ServiceAccount","name":"userruntime-agent","namespace":"userruntime-system"}]
---
# Source: userruntime/templates/accounts.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: userruntime-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: userruntime-operator}
subjects: [{"kind":"ServiceAccount","name":"userruntime-operator","namespace":"userruntime-system"}]
---
# Source: userruntime/templates/accounts.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: userruntime-agent
  namespace: "userruntime"
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods/status
  verbs:
  - patch
---
# Source: userruntime/templates/accounts.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: userruntime-operator
  namespace: "userruntime-system"
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - userruntime-operator
  resources:
  - leases
  verbs:
  - get
  - update
---
# Source: userruntime/templates/accounts.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: userruntime-operator
  namespace: "userruntime"
rules:
- apiGroups:
  - ""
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
  - ""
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
---
# Source: userruntime/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: userruntime-admin
  namespace: "userruntime"
rules:
- {apiGroups: [userruntime.dev], resources: [userruntimes], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
- {apiGroups: [""], resources: [pods/exec, pods/portforward], verbs: [get, create]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [""], resources: [events], verbs: [get, list, watch]}
---
# Source: userruntime/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: userruntime-admin
  namespace: "userruntime-system"
rules:
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [userruntime-settings], verbs: [get]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
# The plugin reaches the share through the node agents.
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
---
# Source: userruntime/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: userruntime-backend
  namespace: "userruntime"
rules:
- {apiGroups: [userruntime.dev], resources: [userruntimes], verbs: [get, list, watch, create, patch]}
- {apiGroups: [""], resources: [pods], verbs: [get]}
- {apiGroups: [""], resources: [pods/exec, pods/portforward], verbs: [get, create]}
---
# Source: userruntime/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: userruntime-viewer
  namespace: "userruntime"
rules:
- {apiGroups: [""], resources: [pods, events], verbs: [get, list, watch]}
---
# Source: userruntime/templates/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: userruntime-viewer
  namespace: "userruntime-system"
rules:
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [userruntime-settings], verbs: [get]}

---
# Source: userruntime/templates/accounts.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: userruntime-agent
  namespace: "userruntime"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: userruntime-agent}
subjects: [{"kind":"ServiceAccount","name":"userruntime-agent","namespace":"userruntime-system"}]
---
# Source: userruntime/templates/accounts.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: userruntime-operator
  namespace: "userruntime-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: userruntime-operator}
subjects: [{"kind":"ServiceAccount","name":"userruntime-operator","namespace":"userruntime-system"}]
---
# Source: userruntime/templates/accounts.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: userruntime-operator
  namespace: "userruntime"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: userruntime-operator}
subjects: [{"kind":"ServiceAccount","name":"userruntime-operator","namespace":"userruntime-system"}]

---
# Source: userruntime/templates/agent.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: userruntime-agent
  namespace: userruntime-system
  labels:
    app.kubernetes.io/name: userruntime
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: userruntime
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: userruntime
        app.kubernetes.io/component: agent
      annotations:
        userruntime.dev/settings: "8170118c37f03301577fec4ce6616bb1ff44324432de57ce1a39abee62390964"
    spec:
      serviceAccountName: userruntime-agent
      enableServiceLinks: false
      priorityClassName: system-node-critical
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        # On an SELinux node, an ordinary container may not write to the host's directories.
        seLinuxOptions: {type: spc_t}
      containers:
      - name: agent
        command: [userruntime-agent]
        image: "userruntime:0.1.0"
        imagePullPolicy: IfNotPresent
        ports:
        - {name: http, containerPort: 8080}
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 1
          failureThreshold: 120
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 20
          timeoutSeconds: 10
        env:
        - name: USERRUNTIME_SETTINGS
          valueFrom:
            configMapKeyRef: {name: userruntime-settings, key: settings.json}
        - {name: USERRUNTIME_LOG_LEVEL, value: "INFO"}
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        - name: POD_UID
          valueFrom: {fieldRef: {fieldPath: metadata.uid}}
        - {name: USAGE_INTERVAL_SECONDS, value: "300"}
        - {name: USAGE_FILES_PER_SECOND, value: "2000"}
        resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"20m","memory":"80Mi"}}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          # To hand a directory to its user, to look into one that is closed to others, and to copy
          # and rename users' files with their modes and times.
          capabilities: {drop: [ALL], add: [CHOWN, DAC_OVERRIDE, FOWNER, FSETID]}
        volumeMounts:
        - {name: clearances, mountPath: /host/run}
        - {name: state, mountPath: /host/state}
        - {name: cgroups, mountPath: /host/cgroup, readOnly: true}
        - {name: data-0, mountPath: /host/roots/data-0, mountPropagation: HostToContainer}
      volumes:
      - {name: clearances, hostPath: {path: /run/userruntime, type: DirectoryOrCreate}}
      - {name: state, hostPath: {path: /var/lib/userruntime, type: DirectoryOrCreate}}
      - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
      - {name: data-0, hostPath: {path: "/opt/mao-data", type: DirectoryOrCreate}}

---
# Source: userruntime/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: userruntime-operator
  namespace: userruntime-system
  labels:
    app.kubernetes.io/name: userruntime
    app.kubernetes.io/component: operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: userruntime
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: userruntime
        app.kubernetes.io/component: operator
      annotations:
        userruntime.dev/settings: "8170118c37f03301577fec4ce6616bb1ff44324432de57ce1a39abee62390964"
    spec:
      serviceAccountName: userruntime-operator
      enableServiceLinks: false
      nodeSelector: {"kubernetes.io/os":"linux"}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: userruntime
            app.kubernetes.io/component: operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: operator
        command: [userruntime-operator]
        image: "userruntime:0.1.0"
        imagePullPolicy: IfNotPresent
        ports:
        - {name: http, containerPort: 8080}
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 1
          failureThreshold: 120
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 20
          timeoutSeconds: 10
        env:
        - name: USERRUNTIME_SETTINGS
          valueFrom:
            configMapKeyRef: {name: userruntime-settings, key: settings.json}
        - {name: USERRUNTIME_LOG_LEVEL, value: "INFO"}
        resources: {"limits":{"memory":"1Gi"},"requests":{"cpu":"50m","memory":"128Mi"}}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}

---
# Source: userruntime/templates/account-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: userruntime-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: In, values: ["userruntime"]}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status], scope: Namespaced}
  matchConditions:
  - name: agent
    expression: request.userInfo.username == 'system:serviceaccount:userruntime-system:userruntime-agent'
  validations:
  - expression: >-
      has(oldObject.spec.nodeName) && oldObject.spec.nodeName in
      request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    reason: Forbidden
    message: a node agent may write only to pods on its own node
  - expression: >-
      object.metadata.?labels == oldObject.metadata.?labels
      && object.metadata.?annotations == oldObject.metadata.?annotations
    reason: Forbidden
    message: a node agent may not change a pod's labels or annotations
---
# Source: userruntime/templates/account-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: userruntime-data-nodes
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector: {}
    resourceRules:
    - {apiGroups: [userruntime.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [datanodes, datanodes/status], scope: Cluster}
  matchConditions:
  - name: agent
    expression: request.userInfo.username == 'system:serviceaccount:userruntime-system:userruntime-agent'
  validations:
  - expression: >-
      object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    reason: Forbidden
    message: a node agent may write only the DataNode of its own node
  - expression: >-
      oldObject == null ? !has(object.spec.retiredAt) && !has(object.spec.retiredDisks)
      : (!has(object.spec.retiredAt) || object.spec.?retiredAt == oldObject.spec.?retiredAt)
      && object.spec.?retiredDisks.orValue([]).all(id, id in oldObject.spec.?retiredDisks.orValue([]))
    reason: Forbidden
    message: a node agent may retire nothing
---
# Source: userruntime/templates/account-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: userruntime-operator
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector: {}
    resourceRules:
    - {apiGroups: [userruntime.dev], apiVersions: ["*"], operations: [CREATE], resources: [runtimeprofiles], scope: Cluster}
  matchConditions:
  - name: operator
    expression: request.userInfo.username == 'system:serviceaccount:userruntime-system:userruntime-operator'
  validations:
  - expression: object.metadata.name == 'default'
    reason: Forbidden
    message: the operator may create no RuntimeProfile but "default"
---
# Source: userruntime/templates/pod-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: userruntime-pods
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: In, values: ["userruntime"]}
    # The fields below cannot change later, except by adding an ephemeral container.
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: Namespaced}
  variables:
  - name: containers
    expression: >-
      dyn(object.spec.containers) + dyn(object.spec.?initContainers.orValue([]))
      + dyn(object.spec.?ephemeralContainers.orValue([]))
  - name: contexts
    expression: >-
      variables.containers.map(c, has(c.securityContext), c.securityContext)
      + [dyn(object.spec.?securityContext.orValue({}))]
  - name: hostVolumes
    expression: object.spec.?volumes.orValue([]).filter(v, has(v.hostPath))
  validations:
  - expression: >-
      variables.hostVolumes.all(v, v.hostPath.type == 'File'
      ? v.hostPath.path.matches('^/run/userruntime/[0-9a-z]+$')
      : v.hostPath.type == 'Directory' && !v.hostPath.path.matches('/[.]{0,2}(/|$)')
      && (v.hostPath.path.matches("^(/opt/mao-data)/")))
    reason: Forbidden
    message: "a hostPath must have the type Directory and lie beneath an installed root (/opt/mao-data)"
  - expression: >-
      variables.hostVolumes.all(v, v.hostPath.type != 'File'
      || variables.containers.all(c, !has(c.volumeMounts)
      || c.volumeMounts.all(m, m.name != v.name || m.?readOnly.orValue(false))))
    reason: Forbidden
    message: read-only roots and the clearance file must be mounted readOnly
  - expression: >-
      !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false)
      && !object.spec.?hostIPC.orValue(false)
      && variables.containers.all(c, !has(c.ports) || c.ports.all(p, !has(p.hostPort)))
    reason: Forbidden
    message: hostNetwork, hostPID, hostIPC and hostPort are not allowed
  - expression: >-
      variables.contexts.all(s, !s.?privileged.orValue(false)
      && s.?procMount.orValue('') != 'Unmasked'
      && s.?seccompProfile.?type.orValue('') != 'Unconfined'
      && s.?appArmorProfile.?type.orValue('') != 'Unconfined'
      && (!has(s.seLinuxOptions) || !has(s.seLinuxOptions.user) && !has(s.seLinuxOptions.role)
      && s.seLinuxOptions.?type.orValue('container_t') in
      ['container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t']))
    reason: Forbidden
    message: privileged containers, an unmasked /proc, and opting out of seccomp, AppArmor or SELinux are not allowed
  - expression: >-
      variables.contexts.all(s, s.?capabilities.?add.orValue([]).all(name,
      name in ["AUDIT_WRITE","CHOWN","DAC_OVERRIDE","FOWNER","FSETID","KILL","MKNOD","NET_BIND_SERVICE","NET_RAW","SETFCAP","SETGID","SETPCAP","SETUID","SYS_CHROOT"]))
    reason: Forbidden
    message: "only the chart's allowedCapabilities may be added (AUDIT_WRITE, CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, MKNOD, NET_BIND_SERVICE, NET_RAW, SETFCAP, SETGID, SETPCAP, SETUID, SYS_CHROOT)"
---
# Source: userruntime/templates/account-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: userruntime-agent
spec:
  policyName: userruntime-agent
  validationActions: [Deny]
---
# Source: userruntime/templates/account-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: userruntime-data-nodes
spec:
  policyName: userruntime-data-nodes
  validationActions: [Deny]
---
# Source: userruntime/templates/account-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: userruntime-operator
spec:
  policyName: userruntime-operator
  validationActions: [Deny]

---
# Source: userruntime/templates/pod-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: userruntime-pods
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  policyName: userruntime-pods
  validationActions: [Deny]
