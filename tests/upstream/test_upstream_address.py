import pytest

from proxy.errors import ProxyError
from proxy.settings.address import Address

AZURE = "https://acme.openai.azure.com"


@pytest.mark.parametrize(
    ("pasted", "base"),
    [
        ("localhost:11434", "http://localhost:11434/v1"),
        ("localhost:11434/api/chat", "http://localhost:11434/v1"),
        ("http://localhost:11434/api/", "http://localhost:11434/v1"),
        ("[::1]:8000", "http://[::1]:8000/v1"),
        ("my_llm:8000/v1/v1", "http://my_llm:8000/v1"),
        ("api.openai.com", "https://api.openai.com/v1"),
        (' "HTTPS://API.OpenAI.com:443/v1/" \n', "https://api.openai.com/v1"),
        ("https://api.openai.com/v1/chat/completions", "https://api.openai.com/v1"),
        ("https://api.openai.com/v1/responses/", "https://api.openai.com/v1"),
        ("https://api.openai.com/v1/models#top", "https://api.openai.com/v1"),
        ("https://api.deepseek.com/chat/completions", "https://api.deepseek.com"),
        ("https://openrouter.ai/api", "https://openrouter.ai/api/v1"),
        ("openrouter.ai", "https://openrouter.ai/api/v1"),
        ("https://api.groq.com/openai", "https://api.groq.com/openai/v1"),
        ("https://gateway.example/v1beta/openai/", "https://gateway.example/v1beta/openai"),
        ("https://api.z.ai/api/coding/paas/v4", "https://api.z.ai/api/coding/paas/v4"),
        ("https://gateway.example/llm", "https://gateway.example/llm/v1"),
        (AZURE, f"{AZURE}/openai/v1"),
        (f"{AZURE}/openai/v1/", f"{AZURE}/openai/v1"),
        (f"{AZURE}/openai/responses?api-version=2025-04-01-preview", f"{AZURE}/openai/v1"),
    ],
)
def test_urls_work_as_pasted(pasted, base):
    assert Address.parse(pasted).url("/chat/completions") == base + "/chat/completions"


def test_azure_classic_serves_some_paths_outside_the_deployment():
    address = Address.parse(f"{AZURE}/openai/deployments/big/chat/completions?api-version=1")
    assert address.url("/embeddings") == f"{AZURE}/openai/deployments/big/embeddings?api-version=1"
    assert address.url("/responses") == f"{AZURE}/openai/responses?api-version=1"
    assert address.url("/models", "api-version=2&a=%20&a=b") == f"{AZURE}/openai/models?api-version=1&a=%20&a=b"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" '' ", "empty"),
        ("ftp://u:secret@host", "scheme"),
        ("http:/host", "scheme"),
        ("http://", "no host"),
        ("8080", "no host"),
        ("http://u:secret", "port"),
        ("host:99999", "port"),
        ("http://[::1", "host"),
        ("http://a..b", "host"),
        ("http://host/v1 secret", "space"),
        ("http://host/a/../v1", "segments"),
    ],
)
def test_a_bad_url_names_the_cause_and_no_secret(text, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        Address.parse(text)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "path", ["/..", "/a/../../x", "/%2e%2E/x", "/.%2e%2fx", "/%252e%252e/x", "/..\\x", "/..;/x", "/./x", "x"]
)
def test_a_path_cannot_leave_the_base(path):
    with pytest.raises(ProxyError) as caught:
        Address.parse("localhost").url(path)
    assert caught.value.status == 400


def test_a_path_keeps_its_encoding():
    assert Address.parse("localhost").url("/models/a%2Fb..c:1") == "http://localhost/v1/models/a%2Fb..c:1"


def test_printing_hides_secrets():
    address = Address.parse("https://me:secret@host.example/v1?key=secret&secret&api-version=1")
    assert str(address) == "https://host.example/v1?key=***&***&api-version=1"
    assert "secret" not in repr(address)


def test_local_hosts():
    for host in ("127.0.0.1", "[::1]", "10.1.2.3", "100.64.0.1", "ollama", "mac.local", "host.docker.internal"):
        assert Address.parse(host).is_local, host
    for host in ("8.8.8.8", "api.openai.com", "local.example.com"):
        assert not Address.parse(host).is_local, host
