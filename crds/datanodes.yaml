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
