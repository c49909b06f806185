import pytest

from proxy.settings.address import Address
from proxy.upstream.dialect import binds_thinking, cache_marker


@pytest.mark.parametrize(
    "model",
    [
        "claude-fable-5-1",
        "anthropic/claude-opus-5.5:thinking",
        "us.anthropic.claude-sonnet-5-5-20261001-v1:0",
        "claude-haiku-5-5@20261001",
        "Claude-5.6-Sonnet",
        "claude-opus-6",
    ],
)
def test_models_that_bind_thinking(model):
    assert binds_thinking(model)


@pytest.mark.parametrize(
    "model",
    ["claude-fable-5", "claude-fable-5-1m", "claude-opus-5-20260601", "claude-3-5-sonnet-20241022", "opus-7b", "gpt-6"],
)
def test_models_that_do_not(model):
    assert not binds_thinking(model)


def test_markers_go_only_where_they_are_taken():
    openai, openrouter, other = map(Address.parse, ("api.openai.com", "openrouter.ai", "gateway.example"))
    for model in ("gpt-5.6-sol", "gpt-6-luna"):
        assert cache_marker(openai, model) == {"prompt_cache_breakpoint": {"mode": "explicit"}}
    assert cache_marker(openrouter, "anthropic/claude-opus-5") == {"cache_control": {"type": "ephemeral"}}
    for address, model in [(openai, "gpt-5.5"), (openai, "gpt-4o"), (other, "gpt-6"), (openrouter, "openai/gpt-6")]:
        assert cache_marker(address, model) is None
