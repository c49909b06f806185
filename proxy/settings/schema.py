"""The settings as a whole."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from proxy.settings.images import ImageSettings
from proxy.settings.memory import MemorySettings
from proxy.settings.models import WriterSettings
from proxy.settings.openwebui import OpenWebUISettings
from proxy.settings.planner import PlannerSettings
from proxy.settings.section import Count, Seconds, Section, Url, WindowSize, Words
from proxy.settings.storage import StorageSettings
from proxy.settings.summaries import SummarySettings
from proxy.settings.team import AccessSettings, ProviderSettings
from proxy.settings.usage import UsageSettings
from proxy.settings.vectors import VectorSettings

ENV_PREFIX = "CONTEXTFOLD_"

LogLevel = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(lambda v: str(v).strip().lower())]


class ModelRule(Section):
    pattern: Annotated[str, Field(min_length=1)]
    window: WindowSize | None = None
    excluded: bool | None = None
    vision: bool | None = None


class Limits(Section):
    body_mb: Count = 128
    nesting: Annotated[int, Field(ge=8, le=500)] = 128
    messages: Count = 200_000
    cache_mb: Count = 512
    overflow_retries: Annotated[int, Field(ge=0, le=20)] = 6


class Timeouts(Section):
    connect: Seconds = 10
    read: Seconds = 1800
    first_output: Seconds = 15
    learned_window: Seconds = 6 * 3600
    shutdown: Seconds = 30


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
    )

    upstream: Url | None = None
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8787
    window: WindowSize | None = None
    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = platformdirs.user_data_path("contextfold", False)
    enabled: bool = True
    log_level: LogLevel = "info"

    single_user: bool = False
    trust_body_user: bool = False
    allowed_hosts: Words = ()
    allowed_origins: Words = ()
    mcp_prefixes: Words = ()

    models: tuple[ModelRule, ...] = ()
    planner: PlannerSettings = PlannerSettings()
    limits: Limits = Limits()
    timeouts: Timeouts = Timeouts()
    storage: StorageSettings = StorageSettings()
    writer: WriterSettings = WriterSettings()
    summaries: SummarySettings = SummarySettings()
    vectors: VectorSettings = VectorSettings()
    images: ImageSettings = ImageSettings()
    memory: MemorySettings = MemorySettings()
    usage: UsageSettings = UsageSettings()
    openwebui: OpenWebUISettings = OpenWebUISettings()
    access: AccessSettings = AccessSettings()
    providers: tuple[ProviderSettings, ...] = ()

    def rule_for(self, model: str) -> ModelRule:
        """Each field comes from the first matching rule that sets it, else from the general setting."""
        fields: dict[str, object] = {"window": self.window}
        for rule in reversed(self.models):
            if fnmatchcase(model.lower(), rule.pattern.lower()):
                fields |= rule.model_dump(exclude_none=True)
        if not self.enabled:
            fields["excluded"] = True
        return ModelRule.model_validate(fields | {"pattern": "*"})
