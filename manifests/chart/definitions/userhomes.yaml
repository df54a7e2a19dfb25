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
