{{- /* The front: it has no disk, and fetches each file from the pods of nginx-nodes.yaml. */}}
{{- if .Values.nginx.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: userruntime-nginx-config
  namespace: {{ .Release.Namespace }}
data:
  {{- include "userruntime.nginx.files" . | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: userruntime-nginx
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "userruntime.selector" "nginx" | nindent 4 }}
spec:
  type: {{ .Values.nginx.serviceType }}
  selector:
    {{- include "userruntime.selector" "nginx" | nindent 4 }}
  ports:
  - {name: uploads, port: 80, targetPort: uploads}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: userruntime-nginx
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "userruntime.selector" "nginx" | nindent 4 }}
spec:
  replicas: {{ .Values.nginx.replicas }}
  selector:
    matchLabels:
      {{- include "userruntime.selector" "nginx" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "userruntime.selector" "nginx" | nindent 8 }}
      annotations:
        userruntime.dev/config: {{ include "userruntime.nginx.files" . | sha256sum | quote }}
    spec:
      nodeSelector: {{ merge (dict) .Values.nginx.nodeSelector .Values.dataNodeSelector | toJson }}
      tolerations: {{ toJson .Values.nginx.tolerations }}
      containers:
      - name: nginx
        args: [-c, /etc/userruntime/nginx-front.conf]
        # A pod that can reach no node does not replace one that can.
        startupProbe:
          httpGet: {path: /healthz/nodes, port: uploads}
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 120
        # Until the Service sends it no more requests.
        lifecycle: {preStop: {sleep: {seconds: 5}}}
        {{- include "userruntime.nginx.container" . | nindent 8 }}
      {{- include "userruntime.nginx.pod" . | nindent 6 }}
{{- end }}
