# kubectl patch configmap argocd-cm --namespace argocd --patch-file health.yaml
#
# Neither check returns Suspended, because a sync wave waits on that.
data:
  resource.customizations.health.userruntime.dev_UserRuntime: |
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "the operator has not seen this generation yet"}
    end
    local conditions = {}
    for _, condition in ipairs(obj.status.conditions) do
      conditions[condition.type] = condition
    end

    local shown, status = conditions.Ready, "Progressing"
    local stopped = {Idle = true, Suspended = true, QuotaExceeded = true, DiskFull = true}
    if shown.status == "True" or stopped[shown.reason] then
      status = "Healthy"
      if conditions.UpToDate.status == "False" then
        shown = conditions.UpToDate
      end
    elseif conditions.Stalled ~= nil and shown.reason ~= "ProfileNotFound" then
      -- A missing profile may be a later part of the same sync.
      status = "Degraded"
    end
    return {status = status, message = shown.reason .. ": " .. shown.message}

  resource.customizations.health.userruntime.dev_RuntimeProfile: |
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "the operator has not seen this generation yet"}
    end
    local conditions = {}
    for _, condition in ipairs(obj.status.conditions) do
      conditions[condition.type] = condition
    end

    local rollout, status = conditions.UpToDate, "Healthy"
    if conditions.Stalled ~= nil then
      status = "Degraded"
    elseif rollout.reason == "Progressing" then
      status = "Progressing"
    end
    return {status = status, message = rollout.reason .. ": " .. rollout.message}
