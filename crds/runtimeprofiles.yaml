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
