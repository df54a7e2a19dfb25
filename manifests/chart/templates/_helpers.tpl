{{- define "userruntime.selector" -}}
app.kubernetes.io/name: userruntime
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Selects the pods of the operator and of the node agent. */}}
{{- define "userruntime.programs" -}}
matchLabels: {app.kubernetes.io/name: userruntime}
matchExpressions:
- {key: app.kubernetes.io/component, operator: In, values: [operator, agent]}
{{- end }}

{{/* No tool may delete what holds users' objects. */}}
{{- define "userruntime.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{- define "userruntime.defaultProfile" -}}
{{- $root := first .Values.dataRoots | clean -}}
namespaces: {{ toJson .Values.runtimeNamespaces }}
mounts:
- {name: uploads, hostPath: {{ printf "%s/uploads/{user}" $root | toJson }}}
- {name: share, hostPath: {{ printf "%s/share" $root | toJson }}, readOnly: true}
template:
  spec:
    containers:
    - name: runtime
      image: {{ toJson .Values.defaultProfile.image }}
      command: [sleep, infinity]
      resources:
        requests: {cpu: 10m, memory: 32Mi, ephemeral-storage: 16Mi}
        limits: {cpu: "2", memory: 2Gi, ephemeral-storage: 2Gi}
      env:
      - {name: MAO_CONTAINER_USER_ID, value: "{user}"}
      - {name: MAO_UPLOAD_DIR, value: {{ printf "%s/uploads" $root | toJson }}}
      - {name: MAO_SHARE_DIR, value: {{ printf "%s/share" $root | toJson }}}
{{- end }}

{{- define "userruntime.settings" -}}
{{- $settings := pick .Values "dataRoots" "readOnlyRoots" "runtimeNamespaces" "dataNodeSelector" -}}
{{- $_ := set $settings "systemNamespace" .Release.Namespace -}}
{{- $_ := set $settings "agentTolerations" .Values.agent.tolerations -}}
{{- if .Values.defaultProfile.enabled -}}
{{- $_ := set $settings "defaultProfile" (include "userruntime.defaultProfile" . | fromYaml) -}}
{{- end -}}
{{ toJson $settings }}
{{- end }}

{{/* The hash restarts a pod when the settings change. */}}
{{- define "userruntime.podAnnotations" -}}
userruntime.dev/settings: {{ include "userruntime.settings" . | sha256sum | quote }}
{{- with .Values.podAnnotations }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* What the two programs' containers have in common. It ends in `env`, for more to follow. */}}
{{- define "userruntime.container" -}}
{{ include "userruntime.image" . }}
ports:
- {name: http, containerPort: 8080}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 1
  failureThreshold: 120
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 20
  timeoutSeconds: 10
env:
- name: USERRUNTIME_SETTINGS
  valueFrom:
    configMapKeyRef: {name: userruntime-settings, key: settings.json}
- {name: USERRUNTIME_LOG_LEVEL, value: {{ .Values.logLevel | quote }}}
{{- end }}

{{- define "userruntime.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}
