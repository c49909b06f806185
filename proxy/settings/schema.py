"""The settings as a whole."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from proxy.settings.planner import PlannerSettings
from proxy.settings.section import Count, Seconds, Section, WindowSize, Words
from proxy.upstream.address import Address

ENV_PREFIX = "CONTEXTFOLD_"

Url = Annotated[Address, NoDecode, PlainValidator(lambda v: v if isinstance(v, Address) else Address.parse(str(v)))]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(lambda v: str(v).strip().lower())]


class ModelRule(Section):
    pattern: Annotated[str, Field(min_length=1)]
    window: WindowSize | None = None
    excluded: bool | None = None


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


class Storage(Section):
    keep_days: Annotated[float, Field(gt=0)] = 30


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
    storage: Storage = Storage()

    def rule_for(self, model: str) -> ModelRule:
        """Each field comes from the first matching rule that sets it, else from the general setting."""
        fields: dict[str, object] = {"window": self.window}
        for rule in reversed(self.models):
            if fnmatchcase(model.lower(), rule.pattern.lower()):
                fields |= rule.model_dump(exclude_none=True)
        if not self.enabled:
            fields["excluded"] = True
        return ModelRule.model_validate(fields | {"pattern": "*"})
