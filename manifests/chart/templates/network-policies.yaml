{{- define "userruntime.otherPods" -}}
namespaceSelector: {}
podSelector:
  matchExpressions:
  - {key: app.kubernetes.io/managed-by, operator: NotIn, values: [userruntime]}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $blocked := dict "0.0.0.0/0" list "::/0" list }}
{{- range .Values.networkPolicy.blockedRanges }}
{{- $family := contains ":" . | ternary "::/0" "0.0.0.0/0" }}
{{- $_ := set $blocked $family (append (get $blocked $family) .) }}
{{- end }}
{{- range .Values.runtimeNamespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: userruntime-runtimes
  namespace: {{ quote . }}
  annotations:
    {{- /* The pods run on after an uninstall. */}}
    {{- include "userruntime.keep" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: userruntime}
  policyTypes: [Ingress, Egress]
  ingress:
  - from:
    - {{ include "userruntime.otherPods" $ | indent 6 | trim }}
  egress:
  - to:
    # Some network plugins apply an ipBlock only to addresses outside the cluster.
    - {{ include "userruntime.otherPods" $ | indent 6 | trim }}
    {{- range $everywhere, $except := $blocked }}
    - ipBlock:
        cidr: {{ quote $everywhere }}
        {{- with $except }}
        except: {{ toJson . }}
        {{- end }}
    {{- end }}
  # A node's DNS cache, or the cloud's resolver, often has a link-local address.
  - to: [{ipBlock: {cidr: 169.254.0.0/16}}]
    ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  {{- with $.Values.networkPolicy.extraEgress }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
---
# The metrics name every user, so no runtime may read them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: userruntime-metrics
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    {{- include "userruntime.programs" . | nindent 4 }}
  policyTypes: [Ingress]
  ingress:
  - from:
    - {{ include "userruntime.otherPods" $ | indent 6 | trim }}
{{- end }}
