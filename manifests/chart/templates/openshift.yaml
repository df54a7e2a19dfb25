{{- /*
OpenShift admits a pod under a security context constraint that its account or its creator may use.
The default one allows no hostPath and no chosen uid. In the runtime namespaces the creator is the
operator, and the admission policy narrows `privileged` as it does the Pod Security level.
*/ -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- $system := .Release.Namespace }}
{{- $grants := list
  (list "operator" "userruntime-operator" "nonroot-v2" $system)
  (list "agent" "userruntime-agent" "privileged" $system) }}
{{- if .Values.nginx.enabled }}
{{- $grants = append $grants (list "nginx" "default" "privileged" $system) }}
{{- end }}
{{- range .Values.runtimeNamespaces }}
{{- $grants = append $grants (list "operator" "userruntime-operator" "privileged" .) }}
{{- end }}
{{- range $grants }}
{{- $rule := dict "apiGroups" (list "security.openshift.io") "resources" (list "securitycontextconstraints") "resourceNames" (list (index . 2)) "verbs" (list "use") }}
{{- $account := dict "kind" "ServiceAccount" "name" (index . 1) "namespace" $system }}
{{- include "userruntime.role" (dict "part" (print (index . 0) "-scc") "namespace" (index . 3) "rules" (toYaml (list $rule)) "subjects" (list $account)) }}
{{- end }}
{{- end }}
