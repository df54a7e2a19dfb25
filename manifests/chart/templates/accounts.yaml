{{- /* The service accounts of the operator and the node agent, with the rules in files/rbac.yaml. */ -}}
{{- range $part, $scopes := .Files.Get "files/rbac.yaml" | fromYaml }}
{{- $name := print "userruntime-" $part }}
{{- $role := dict "part" $part "subjects" (list (dict "kind" "ServiceAccount" "name" $name "namespace" $.Release.Namespace)) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
{{- $cluster := $scopes.cluster }}
{{- if and $.Values.defaultProfile.enabled $scopes.defaultProfile }}
{{- $cluster = concat $cluster $scopes.defaultProfile }}
{{- end }}
{{- include "userruntime.role" (merge (dict "rules" (toYaml $cluster)) $role) }}
{{- with $scopes.system }}
{{- include "userruntime.role" (merge (dict "rules" (toYaml .) "namespace" $.Release.Namespace) $role) }}
{{- end }}
{{- range $.Values.runtimeNamespaces }}
{{- include "userruntime.role" (merge (dict "rules" (toYaml $scopes.runtime) "namespace" .) $role) }}
{{- end }}
{{- end }}
