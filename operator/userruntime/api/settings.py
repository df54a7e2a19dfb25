"""Install-time settings. The chart gives them to each part as one JSON document."""

import os
from typing import Any, Self

from pydantic import Field

from userruntime.api.schema import AbsolutePath, DnsLabel, Json, Observed

SETTINGS_VARIABLE = "USERRUNTIME_SETTINGS"
SETTINGS_CONFIG_MAP = "userruntime-settings"
SETTINGS_KEY = "settings.json"


class Settings(Observed):
    data_roots: list[AbsolutePath] = ["/opt/mao-data"]
    read_only_roots: list[AbsolutePath] = []
    runtime_namespaces: list[DnsLabel] = ["userruntime"]
    system_namespace: DnsLabel = "userruntime-system"
    data_node_selector: dict[str, str] = Field(default_factory=dict)
    agent_tolerations: list[dict[str, Any]] = [{"operator": "Exists"}]

    default_profile: Json | None = None
    """The spec of the RuntimeProfile `default`, which the operator creates if there is none."""

    @classmethod
    def from_environment(cls) -> Self:
        return cls.model_validate_json(os.environ.get(SETTINGS_VARIABLE, "{}"))
