"""Run by an installed contextfold's own interpreter: all that it needs must have been packaged."""

import sys
from pathlib import Path

from support.provider import Provider
from support.proxy import ProxyProcess
from support.stores import as_user, long_chat

import proxy

installed, source = Path(proxy.__file__).parent, Path(__file__).parent.parent / "proxy"
assert installed.is_relative_to(sys.prefix), installed
needed = (file.relative_to(source) for file in source.rglob("*.*") if "__pycache__" not in file.parts)
assert not (left_out := [name for name in needed if not (installed / name).exists()]), left_out

provider = Provider()
server = ProxyProcess(Path("serve.log"), "--upstream", provider.url, "--data-dir", "data")
try:
    reply = server.chat(long_chat("Rowan"), as_user("ann"))
    assert reply.status_code == 200 and reply.headers["X-Context-Action"] == "compacted", server.log
    assert "Rowan" in provider.last.text
    assert server.http.get("/health").json()["status"] == "ok", server.log
    assert server.http.get("/dashboard", follow_redirects=True).status_code == 200
finally:
    server.stop()
    provider.stop()
print(
    f"The installed contextfold folded {reply.headers['X-Context-Tokens-Original']} tokens to {provider.last.tokens}."
)
