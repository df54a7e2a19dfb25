apiVersion: apps/v1
kind: Deployment
metadata:
  name: userruntime-operator
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "userruntime.selector" "operator" | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels:
      {{- include "userruntime.selector" "operator" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "userruntime.selector" "operator" | nindent 8 }}
      annotations:
        {{- include "userruntime.podAnnotations" . | nindent 8 }}
    spec:
      serviceAccountName: userruntime-operator
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .Values.operator.nodeSelector | toJson }}
      {{- with .Values.operator.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            {{- include "userruntime.selector" "operator" | nindent 12 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: operator
        command: [userruntime-operator]
        {{- include "userruntime.container" . | nindent 8 }}
        resources: {{ toJson .Values.operator.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
