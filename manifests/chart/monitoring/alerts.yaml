groups:
- name: userruntime
  rules:
  - alert: UserRuntimeOperatorDown
    expr: absent(userruntime_leader == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No operator replica leads, so no runtime starts or wakes. Read the operator's log.

  - alert: UserRuntimeDataUnreachable
    expr: sum by (reason) (userruntime_runtimes{reason=~"DataMissing|NodeUnavailable"}) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "{{ $value }} runtimes report {{ $labels.reason }}. Their Ready condition names the node or path."

  - alert: UserRuntimesFailed
    expr: >-
      sum by (profile, reason)
      (userruntime_runtimes{phase="Failed", reason!~"DataMissing|NodeUnavailable"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} runtimes of {{ $labels.profile }} report {{ $labels.reason }}. Their Ready condition has the cause."

  - alert: UserRuntimesNotStarting
    expr: sum by (reason) (userruntime_runtimes{reason=~"Unschedulable|SetupFailed|WaitingFor.+"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} runtimes report {{ $labels.reason }}. Their Ready condition says what they wait for."

  - alert: UserRuntimePodsKeepFailing
    expr: sum by (cause) (increase(userruntime_replacements_total{cause=~"PodEnded|PodTampered"}[30m])) > 5
    labels: {severity: warning}
    annotations:
      summary: Pods keep being replaced for {{ $labels.cause }}. The Events with that reason name them.

  - alert: UserRuntimeRolloutStalled
    expr: max by (profile, reason) (userruntime_rollout_status{reason=~"Halted|InvalidProfile"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: RuntimeProfile {{ $labels.profile }} reports {{ $labels.reason }}. Fix or revert its last edit.

  - alert: UserRuntimeStartsSlow
    expr: histogram_quantile(0.9, sum by (le) (rate(userruntime_start_seconds_bucket[15m]))) > 30
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: One start in ten takes over 30 s. Look at image pulls and at the nodes' load.

  - alert: UserRuntimeQueueBacklog
    expr: max(userruntime_queue_depth) > 100
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The operator is falling behind. Look at its CPU and at the API server's latency.

  # 404 and 409 are routine, and a refused pod shows as PodRejected.
  - alert: UserRuntimeApiErrors
    expr: >-
      sum by (instance) (
        rate(userruntime_api_requests_total{code=~"5..|401|429|none"}[5m])
        or rate(userruntime_api_requests_total{code="403", method!="POST"}[5m])
      ) / sum by (instance) (rate(userruntime_api_requests_total[5m])) > 0.05
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Over 5% of the API requests of {{ $labels.instance }} fail. Read its log.

  - alert: UserRuntimeSharesDiffer
    expr: max by (path) (userruntime_share_digest) != min by (path) (userruntime_share_digest)
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The nodes' copies of {{ $labels.path }} differ. Run kubectl userruntime share sync.

  - alert: UserRuntimeStrayCopies
    expr: max(userruntime_stray_copies) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} users have directories on a node that is not their home. Run kubectl userruntime doctor."

  - alert: UserRuntimeDiskSpaceLow
    expr: min by (node, root) (userruntime_disk_free_bytes / userruntime_disk_size_bytes) < 0.1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.root }} on {{ $labels.node }} has {{ $value | humanizePercentage }} of its space left."

  - alert: UserRuntimeDiskInodesLow
    expr: min by (node, root) (userruntime_disk_free_inodes / userruntime_disk_inodes) < 0.1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.root }} on {{ $labels.node }} has {{ $value | humanizePercentage }} of its inodes left."

  - alert: UserRuntimeDiskNotAnswering
    expr: time() - max by (node) (userruntime_space_measured_timestamp_seconds) > 120
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: A data root on {{ $labels.node }} hangs or fails. Check its mounts.
