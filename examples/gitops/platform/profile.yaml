apiVersion: userruntime.dev/v1alpha1
kind: RuntimeProfile
metadata: {name: workbench}
spec:
  mounts:
  - {name: uploads, hostPath: "/opt/mao-data/uploads/{user}"}
  - {name: share, hostPath: /opt/mao-data/share, readOnly: true}
  template:
    spec:
      containers:
      - name: runtime
        image: busybox:stable
        command: [sleep, infinity]
        resources:
          requests: {cpu: 10m, memory: 32Mi, ephemeral-storage: 16Mi}
          limits: {cpu: "2", memory: 2Gi, ephemeral-storage: 2Gi}
  quota: {disk: 10Gi}
  lifecycle: {idleTimeout: 60m}
  rollout: {maxUnavailable: 10%}
