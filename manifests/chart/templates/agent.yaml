# GKE allows this priority class only in a namespace that has a quota for it. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: userruntime-agent
  namespace: {{ .Release.Namespace }}
spec:
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: userruntime-agent
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "userruntime.selector" "agent" | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "userruntime.selector" "agent" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "userruntime.selector" "agent" | nindent 8 }}
      annotations:
        {{- include "userruntime.podAnnotations" . | nindent 8 }}
    spec:
      serviceAccountName: userruntime-agent
      enableServiceLinks: false
      priorityClassName: system-node-critical
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .Values.dataNodeSelector | toJson }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        # On an SELinux node, an ordinary container may not write to the host's directories.
        seLinuxOptions: {type: spc_t}
      containers:
      - name: agent
        command: [userruntime-agent]
        {{- include "userruntime.container" . | nindent 8 }}
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        - name: POD_UID
          valueFrom: {fieldRef: {fieldPath: metadata.uid}}
        - {name: USAGE_INTERVAL_SECONDS, value: "{{ int .Values.agent.usage.intervalSeconds }}"}
        - {name: USAGE_FILES_PER_SECOND, value: "{{ int .Values.agent.usage.filesPerSecond }}"}
        resources: {{ toJson .Values.agent.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          # To hand a directory to its user, to look into one that is closed to others, and to copy
          # and rename users' files with their modes and times.
          capabilities: {drop: [ALL], add: [CHOWN, DAC_OVERRIDE, FOWNER, FSETID]}
        volumeMounts:
        - {name: clearances, mountPath: /host/run}
        - {name: state, mountPath: /host/state}
        - {name: cgroups, mountPath: /host/cgroup, readOnly: true}
        {{- range $index, $_ := .Values.dataRoots }}
        - {name: data-{{ $index }}, mountPath: /host/roots/data-{{ $index }}, mountPropagation: HostToContainer}
        {{- end }}
        {{- range $index, $_ := .Values.readOnlyRoots }}
        - {name: read-only-{{ $index }}, mountPath: /host/roots/read-only-{{ $index }}, readOnly: true, mountPropagation: HostToContainer}
        {{- end }}
      volumes:
      - {name: clearances, hostPath: {path: /run/userruntime, type: DirectoryOrCreate}}
      - {name: state, hostPath: {path: /var/lib/userruntime, type: DirectoryOrCreate}}
      - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
      {{- range $index, $root := .Values.dataRoots }}
      - {name: data-{{ $index }}, hostPath: {path: {{ clean $root | quote }}, type: DirectoryOrCreate}}
      {{- end }}
      {{- range $index, $root := .Values.readOnlyRoots }}
      # The parent, so that the root itself is never created and can be swapped by a rename.
      - {name: read-only-{{ $index }}, hostPath: {path: {{ clean $root | dir | quote }}, type: DirectoryOrCreate}}
      {{- end }}
