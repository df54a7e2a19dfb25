{{- /* One nginx on each data node, which serves that node's disk to the front. */}}
{{- if .Values.nginx.enabled }}
{{- $uploads := .Values.nginx.uploadsRoot | default (printf "%s/uploads" (first .Values.dataRoots)) | clean }}
{{- $beneath := false }}
{{- range .Values.dataRoots }}
{{- $beneath = or $beneath (hasPrefix (printf "%s/" (clean .)) $uploads) }}
{{- end }}
{{- if not $beneath }}
{{- fail (printf "nginx.uploadsRoot %s must lie beneath one of dataRoots: all of it becomes public" $uploads) }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: userruntime-nginx-nodes
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "userruntime.selector" "nginx-node" | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "userruntime.selector" "nginx-node" | nindent 4 }}
  ports:
  - {name: uploads, port: 8080}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: userruntime-nginx-node
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "userruntime.selector" "nginx-node" | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "userruntime.selector" "nginx-node" | nindent 6 }}
  # No other pod has this node's files, so the new one starts before the old one stops.
  updateStrategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  template:
    metadata:
      labels:
        {{- include "userruntime.selector" "nginx-node" | nindent 8 }}
      annotations:
        userruntime.dev/config: {{ include "userruntime.nginx.files" . | sha256sum | quote }}
    spec:
      # Wherever the node agent runs, a user may have files.
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .Values.dataNodeSelector | toJson }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      terminationGracePeriodSeconds: 60
      containers:
      - name: nginx
        args: [-c, /etc/userruntime/nginx.conf]
        # Cluster DNS commonly gives out an old address for 30 s more.
        lifecycle: {preStop: {sleep: {seconds: 35}}}
        {{- include "userruntime.nginx.container" . | nindent 8 }}
        - {name: uploads, mountPath: /srv/uploads, readOnly: true, recursiveReadOnly: IfPossible}
      {{- include "userruntime.nginx.pod" . | nindent 6 }}
      - {name: uploads, hostPath: {path: {{ quote $uploads }}, type: DirectoryOrCreate}}
{{- if .Values.networkPolicy.enabled }}
---
# The front is the only way in, so a policy that guards it guards the files.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: userruntime-nginx-nodes
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    matchLabels:
      {{- include "userruntime.selector" "nginx-node" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels:
          {{- include "userruntime.selector" "nginx" | nindent 10 }}
{{- end }}
{{- end }}
