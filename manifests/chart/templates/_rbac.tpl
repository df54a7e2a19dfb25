{{/* The role of `part`, in `namespace` or else cluster-wide, and its binding to any `subjects`. */}}
{{- define "userruntime.role" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: userruntime-{{ .part }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
{{ .rules }}
{{- if .subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: userruntime-{{ .part }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: userruntime-{{ .part }}}
subjects: {{ toJson .subjects }}
{{- end }}
{{- end }}
