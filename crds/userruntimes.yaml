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
