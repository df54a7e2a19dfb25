{{- /* What RBAC cannot say about our two service accounts. */ -}}

{{- define "userruntime.agentPolicy" -}}
matchConstraints:
  {{- include "userruntime.inRuntimeNamespaces" . | nindent 2 }}
  resourceRules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status], scope: Namespaced}
matchConditions:
- name: agent
  expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:userruntime-agent'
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
{{- end }}

{{- define "userruntime.dataNodePolicy" -}}
matchConstraints:
  matchPolicy: Equivalent
  objectSelector: {}
  namespaceSelector: {}
  resourceRules:
  - {apiGroups: [userruntime.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [datanodes, datanodes/status], scope: Cluster}
matchConditions:
- name: agent
  expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:userruntime-agent'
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
{{- end }}

{{- define "userruntime.operatorPolicy" -}}
matchConstraints:
  matchPolicy: Equivalent
  objectSelector: {}
  namespaceSelector: {}
  resourceRules:
  - {apiGroups: [userruntime.dev], apiVersions: ["*"], operations: [CREATE], resources: [runtimeprofiles], scope: Cluster}
matchConditions:
- name: operator
  expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:userruntime-operator'
validations:
- expression: object.metadata.name == 'default'
  reason: Forbidden
  message: the operator may create no RuntimeProfile but "default"
{{- end }}

{{- include "userruntime.policy" (dict "top" $ "name" "userruntime-agent" "spec" "userruntime.agentPolicy") }}
{{- include "userruntime.policy" (dict "top" $ "name" "userruntime-data-nodes" "spec" "userruntime.dataNodePolicy") }}
{{- include "userruntime.policy" (dict "top" $ "name" "userruntime-operator" "spec" "userruntime.operatorPolicy") }}
