{{- define "userruntime.nginx.files" -}}
{{ (.Files.Glob "files/nginx*").AsConfig }}
{{- end }}

{{/* What both kinds of nginx pod have in common. It ends in `volumes`, for more to follow. */}}
{{- define "userruntime.nginx.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
# Not the users' uid, so a file that they close to others stays private.
securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  seccompProfile: {type: RuntimeDefault}
initContainers:
# In the operator's image, since nginx's may have no shell.
- name: network
  {{- include "userruntime.image" . | nindent 2 }}
  command: [sh, -c, sh /etc/userruntime/nginx-network.sh /etc/resolv.conf /proc/net/if_inet6 >/tmp/network.conf]
  terminationMessagePolicy: FallbackToLogsOnError
  {{- include "userruntime.nginx.confinement" . | nindent 2 }}
volumes:
- {name: config, configMap: {name: userruntime-nginx-config}}
- {name: scratch, emptyDir: {sizeLimit: 16Mi}}
{{- end }}

{{/* The nginx container, less its `args`. It ends in `volumeMounts`. */}}
{{- define "userruntime.nginx.container" -}}
image: {{ quote .Values.nginx.image }}
command: [nginx, -e, stderr, -g, "daemon off; pid /tmp/nginx.pid; error_log stderr warn; worker_processes 2;"]
ports:
- {name: uploads, containerPort: 8080}
readinessProbe:
  httpGet: {path: /healthz, port: uploads}
  periodSeconds: 2
  timeoutSeconds: 5
{{ include "userruntime.nginx.confinement" . }}
{{- end }}

{{- define "userruntime.nginx.confinement" -}}
resources: {{ toJson .Values.nginx.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
- {name: config, mountPath: /etc/userruntime, readOnly: true}
- {name: scratch, mountPath: /tmp}
{{- end }}
