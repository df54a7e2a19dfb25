{{- /*
Roles for people and backends. Each is a ClusterRole for the cluster-scoped kinds, and a Role of the
same name in each namespace that it needs. So no binding can open the pods of other namespaces.
*/ -}}

{{- define "userruntime.admin.clusterRules" -}}
- {apiGroups: [userruntime.dev], resources: [runtimeprofiles, userhomes, datanodes], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [userruntime.dev], resources: [userruntimes], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
{{- end }}

{{- define "userruntime.admin.runtimeRules" -}}
- {apiGroups: [userruntime.dev], resources: [userruntimes], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
- {apiGroups: [""], resources: [pods/exec, pods/portforward], verbs: [get, create]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [""], resources: [events], verbs: [get, list, watch]}
{{- end }}

{{- define "userruntime.admin.systemRules" -}}
{{ include "userruntime.viewer.systemRules" . }}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
# The plugin reaches the share through the node agents.
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
{{- end }}

{{- define "userruntime.backend.clusterRules" -}}
- {apiGroups: [userruntime.dev], resources: [runtimeprofiles], verbs: [get]}
# To use the host's disk only where the user lives, and to record a new user's first write.
- {apiGroups: [userruntime.dev], resources: [userhomes], verbs: [get, list, create]}
- {apiGroups: [userruntime.dev], resources: [datanodes], verbs: [list]}
{{- end }}

{{- define "userruntime.backend.runtimeRules" -}}
- {apiGroups: [userruntime.dev], resources: [userruntimes], verbs: [get, list, watch, create, patch]}
- {apiGroups: [""], resources: [pods], verbs: [get]}
- {apiGroups: [""], resources: [pods/exec, pods/portforward], verbs: [get, create]}
{{- end }}

{{- define "userruntime.viewer.clusterRules" -}}
- {apiGroups: [userruntime.dev], resources: [userruntimes, runtimeprofiles, userhomes, datanodes], verbs: [get, list, watch]}
{{- end }}

{{- define "userruntime.viewer.runtimeRules" -}}
- {apiGroups: [""], resources: [pods, events], verbs: [get, list, watch]}
{{- end }}

{{- define "userruntime.viewer.systemRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [userruntime-settings], verbs: [get]}
{{- end }}

{{- range $part := list "admin" "backend" "viewer" }}
{{- $role := dict "part" $part "subjects" (get $.Values.access $part) }}
{{- include "userruntime.role" (merge (dict "rules" (include (printf "userruntime.%s.clusterRules" $part) $)) $role) }}
{{- range $.Values.runtimeNamespaces }}
{{- include "userruntime.role" (merge (dict "rules" (include (printf "userruntime.%s.runtimeRules" $part) $) "namespace" .) $role) }}
{{- end }}
{{- if ne $part "backend" }}
{{- include "userruntime.role" (merge (dict "rules" (include (printf "userruntime.%s.systemRules" $part) $) "namespace" $.Release.Namespace) $role) }}
{{- end }}
{{- end }}
