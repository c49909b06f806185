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
    """Rules for some models. For each setting, the first rule that matches and sets it wins."""

    pattern: Annotated[str, Field(min_length=1)]
    """Model names, with * and ? as wildcards. Case is ignored."""
    window: WindowSize | None = None
    """These models' context window, in tokens."""
    excluded: bool | None = None
    """Relay these models' requests unchanged, with their token counts."""
    vision: bool | None = None
    """Whether these models see images. Unset, contextfold finds it out."""


class Limits(Section):
    """A request past a limit is refused at once, with the name of the setting."""

    body_mb: Count = 128
    """The largest request body, also once it is decompressed."""
    nesting: Annotated[int, Field(ge=8, le=500)] = 128
    """How deeply a request's JSON may nest."""
    messages: Count = 200_000
    """The most messages or items in one request."""
    cache_mb: Count = 512
    """Memory for counted messages, search indexes and recent folds. What drops out is read again."""
    overflow_retries: Annotated[int, Field(ge=0, le=20)] = 6
    """How often a request that the provider finds too long is folded further and sent again."""


class Timeouts(Section):
    """In seconds."""

    connect: Seconds = 10
    """For reaching the upstream."""
    read: Seconds = 1800
    """For the upstream's next byte."""
    first_output: Seconds = 15
    """How long the start of a stream is held back in case it turns out to be an overflow."""
    learned_window: Seconds = 6 * 3600
    """How long a window learned from an overflow is believed."""
    client: Seconds = 300
    """A client that takes or sends no byte for this long is dropped."""
    shutdown: Seconds = 30
    """How long open streams may go on after SIGTERM."""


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
    """The provider's base URL, with or without /v1."""
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    """The address to listen on. Any but loopback lets other machines call."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8787
    """The port to listen on."""
    workers: Count = 1
    """Processes that share the port."""
    window: WindowSize | None = None
    """The context window of every model, in tokens. Unset, contextfold finds it out."""
    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = platformdirs.user_data_path("contextfold", False)
    """Where the SQLite database lives. The default is your user's data folder."""
    enabled: bool = True
    """The off switch. When false, requests are only counted and relayed."""
    log_level: LogLevel = "info"
    """debug, info, warning or error. No level logs text or keys."""

    single_user: bool = False
    """Treat every request as one person's, so that memory works with clients that name no user."""
    trust_body_user: bool = False
    """Let the body's `user` or `safety_identifier` name the user. Some applications send one value for everybody."""
    allowed_hosts: Words = ()
    """Further names that clients may put in the Host header, such as your proxy's domain."""
    allowed_origins: Words = ()
    """Web pages that may call the proxy, such as https://chat.example.com."""
    mcp_prefixes: Words = ()
    """Tools whose names start with one of these count as MCP, beside those marked mcp__."""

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
