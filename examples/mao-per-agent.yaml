# The mao platform with one container per user and agent.
# Install with readOnlyRoots: [/opt/mao/dist], then set the node, the image and the command.
# No other profile may mount the whole share, which holds each agent's own directories here:
# install with defaultProfile.enabled: false.
apiVersion: userruntime.dev/v1alpha1
kind: RuntimeProfile
metadata:
  name: mao-per-agent
spec:
  # The backend's node: its sockets in the channel directories work only there.
  node: node-1
  reservedNames: [channels, feishu-chat, dingtalk-chat]
  mounts:
  - {name: users, hostPath: "/opt/mao-data/users/{user}"}
  - {name: workspace, hostPath: "/opt/mao-data/workspace/{user}"}
  - {name: runtime, hostPath: "/opt/mao-data/runtime/{user}"}
  - {name: deps, hostPath: "/opt/mao-data/deps/{user}"}
  - {name: userskills, hostPath: "/opt/mao-data/userskills/{user}"}
  - {name: uploads, hostPath: "/opt/mao-data/uploads/{user}"}
  - {name: channel, hostPath: "/opt/mao-data/runtime/channels/{user}/{agent}"}
  - {name: tmp, hostPath: "/opt/mao-data/tmp/{user}", mountPath: /tmp, mode: "1777"}
  - {name: experience, hostPath: "/opt/mao-data/share/agent-experience/{agent}", sharedWritable: true}
  - {name: agent, hostPath: "/opt/mao-data/share/agents/{agent}", sharedWritable: true}
  - {name: skills, hostPath: "/opt/mao-data/skill-views/{user}/{agent}", readOnly: true}
  - {name: dist, hostPath: /opt/mao/dist, readOnly: true}
  workspaces:
    root: /opt/mao-data/workspace
    allow:
    - {path: "feishu-chat/*/private-{user}"}
    - {path: "feishu-chat/*/oc_*", sharedWritable: true}
    - {path: "dingtalk-chat/*/p2p-{user}"}
    - {path: "dingtalk-chat/*/cid*", sharedWritable: true}
  lifecycle: {idleTimeout: 60m, maxLifetime: 72h}
  template:
    spec:
      # Root with Docker's default capabilities, because the backend adds root-owned files.
      securityContext: {runAsUser: 0, runAsGroup: 0}
      containers:
      - name: runtime
        image: busybox:stable
        command: [sleep, infinity]
        workingDir: "/opt/mao-data/workspace/{user}"
        securityContext:
          capabilities:
            add: [AUDIT_WRITE, CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, MKNOD, NET_BIND_SERVICE,
                  NET_RAW, SETFCAP, SETGID, SETPCAP, SETUID, SYS_CHROOT]
        resources:
          # Without requests the limits would be reserved, which docker never did.
          requests: {cpu: 10m, memory: 64Mi, ephemeral-storage: 16Mi}
          limits: {cpu: "2", memory: 2Gi, ephemeral-storage: 2Gi}
        env:
        - {name: HOME, value: "/opt/mao-data/users/{user}"}
        - {name: LANG, value: C.UTF-8}
        - {name: MAO_CONTAINER_USER_ID, value: "{user}"}
        - {name: MAO_UPLOAD_DIR, value: /opt/mao-data/uploads}
        - {name: MAO_SHARE_DIR, value: /opt/mao-data/share}
        - {name: MAO_WORKSPACE_ROOT, value: /opt/mao-data/workspace}
        - {name: MAO_RUNTIME_DIR, value: /opt/mao-data/runtime}
        - {name: MAO_USER_HOME_DIR, value: /opt/mao-data/users}
        - {name: MAO_USER_SKILLS_DIR, value: /opt/mao-data/userskills}
        - name: MAO_CHANNEL_TOKEN
          valueFrom:
            secretKeyRef: {name: "mao-channel-{user}", key: token, optional: true}
---
apiVersion: userruntime.dev/v1alpha1
kind: UserRuntime
metadata: {name: user-42-coder, namespace: userruntime}
spec:
  user: "42"
  agent: coder
  profileName: mao-per-agent
  workspaces: [feishu-chat/bot/private-42, feishu-chat/bot/oc_team]
