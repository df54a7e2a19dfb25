{{- range .Values.runtimeNamespaces }}
---
# An eviction of a held pod is refused, and the operator takes the label off when the hold ends.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: userruntime-held
  namespace: {{ quote . }}
spec:
  selector:
    matchLabels: {userruntime.dev/held: "true"}
  # "All of them". maxUnavailable and percentages need an owner with a scale subresource.
  minAvailable: 1000000
{{- end }}
