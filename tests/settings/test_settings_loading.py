"""Settings from flags, variables and a file, as people write them."""

import socket
import subprocess

import pytest
from support.histories import user
from support.proxy import COMMAND

from proxy.settings.loading import BadSettings, load_settings

KEY = "a-key-that-is-long"


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(toml="", flags=None, **variables):
        (path := tmp_path / "config.toml").write_bytes(toml if isinstance(toml, bytes) else toml.encode())
        for name, value in variables.items():
            monkeypatch.setenv(f"CONTEXTFOLD_{name}", value)
        return load_settings(flags or {}, path)

    return load


def test_flags_win_over_variables_and_variables_over_the_file(load):
    toml = "port = 1\nwindow = 1000\nlog_level = 'DEBUG'\n[limits]\nbody_mb = 1\nnesting = 10"
    settings = load(toml, {"port": "3"}, PORT="2", WINDOW="2000", LIMITS__NESTING="20", HOST="", ALLOWED_HOSTS="a, b")
    assert (settings.port, settings.window, settings.log_level, settings.host) == (3, 2000, "debug", "127.0.0.1")
    assert (settings.limits.body_mb, settings.limits.nesting, settings.allowed_hosts) == (1, 20, ("a", "b"))


@pytest.mark.parametrize(
    ("toml", "variables", "cause"),
    [
        ("windw = 1000", {}, "unknown setting windw (did you mean window?)"),
        ("[planner]\nport = 1", {}, "did you mean port?"),
        ("[[providers]]\nurl = 'localhost:1'\nmodel = 'a'", {}, "providers.model (did you mean providers.models?)"),
        ("", {"WINDW": "1000"}, "did you mean CONTEXTFOLD_WINDOW?"),
        ("window = 3", {}, "setting window"),
        ("", {"PLANNER__SAFETY": "7"}, "setting planner.safety"),
        ("", {"MODELS": "a*"}, "takes JSON"),
        ("upstream = 'ftp://a'", {}, "setting upstream"),
        ("[[models]]\npattern = 'a'\n[[models]]\nwindow = 1000", {}, "models.pattern (entry 2)"),
        ("[providers]\nurl = 'localhost:1'", {}, "[[providers]]"),
        ("upstream = http://a", {}, "line 1"),
        ("port = 1".encode("utf-16"), {}, "UTF-8"),
        ("access.admin_key = { env = 'NOT_SET' }", {}, "NOT_SET is not set"),
        (f"access.admin_key = {{ env = '{KEY}' }}", {}, "is not set"),
        ("access.admin_key = { file = 'missing' }", {}, "cannot read"),
        (f"access.admin_key = {{ value = '{KEY}' }}", {}, "env ="),
        (f"access.admin_key = 'export KEY={KEY}'", {}, "the key alone"),
        ("access.admin_key = ''", {}, "is empty"),
        ("access.keys.app = 'short'", {}, "can be guessed"),
        (f"access.keys.admin = '{KEY}'", {}, "reserved"),
        (f"access.keys = {{ a = '{KEY}', b = '{KEY}' }}", {}, "the same"),
        (f"access.keys = {{ a = '{KEY}', A = '{KEY}2' }}", {}, "differ only in case"),
        (f"access.keys = {{ '{KEY * 2}' = 'the-name-of-the-app' }}", {}, "setting access.keys: a name"),
        ("access.unsigned_clients = ['app']", {}, "not a name in keys"),
    ],
)
def test_a_mistake_is_named_and_no_key_is_repeated(load, toml, variables, cause):
    with pytest.raises(BadSettings) as refusal:
        load(toml, **variables)
    assert cause in str(refusal.value) and KEY not in str(refusal.value)


@pytest.mark.parametrize("saved", [KEY, f"{KEY}\n", f"\ufeff{KEY}\r\n", f"  Bearer {KEY} \n\n"])
def test_a_key_file_is_read_from_beside_the_settings_however_it_was_saved(load, tmp_path, saved):
    (tmp_path / "app.key").write_bytes(saved.encode())
    assert load("\ufeff[access.keys]\r\napp = { file = 'app.key' }\r\n").access.names_by_key == {KEY: "app"}


def test_keys_come_from_variables(load, tmp_path):
    (tmp_path / "key").write_text(f"{KEY}-2")
    toml = "[access]\nadmin_key = { env = 'NOT_SET' }\nkeys.one = { env = 'CONTEXTFOLD_MY_KEY' }"
    variables = {"ACCESS__ADMIN_KEY__FILE": str(tmp_path / "key"), "ACCESS__KEYS__OPEN_WEBUI": "123456789012345"}
    settings = load(toml, MY_KEY=KEY, ACCESS__UPSTREAM_KEY="12345", **variables)
    assert settings.access.names_by_key == {KEY: "one", f"{KEY}-2": "admin", "123456789012345": "open_webui"}
    assert settings.access.upstream_key.get_secret_value() == "12345" and KEY not in repr(settings)


def test_a_clients_key_left_empty_does_not_open_the_door(load):
    with pytest.raises(BadSettings, match="CONTEXTFOLD_ACCESS__KEYS__APP is empty"):
        load(ACCESS__KEYS__APP="")


def test_the_variables_that_kubernetes_adds_are_passed_over(load):
    link = "tcp://192.0.2.1:80"
    assert load("port = 1", PORT=link, SERVICE_HOST="a", PORT_80_TCP_PROTO="tcp", DB_PORT=link).port == 1


def test_serve_says_why_it_will_not_start(tmp_path, provider):
    (tmp_path / "held.toml").write_text(f"access.upstream_key = '{KEY}'")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        reasons = {
            "setting window": ["--window", "many"],
            "--port": ["--port", str(taken.getsockname()[1])],
            "access.keys": ["--host", "0.0.0.0", "--port", "0", "--config", tmp_path / "held.toml"],
        }
        for cause, flags in reasons.items():
            command = [COMMAND, "serve", "--upstream", provider.url, "--data-dir", tmp_path, *flags]
            result = subprocess.run(command, capture_output=True, text=True, timeout=120)
            assert result.returncode == 2 and cause in result.stderr and "Traceback" not in result.stderr


def test_a_team_set_up_serves_and_writes_no_key_anywhere(start_process, provider, tmp_path):
    (config := tmp_path / "team.toml").write_text("log_level = 'debug'\naccess.upstream_key = { env = 'PROVIDER_KEY' }")
    proxy = start_process("--config", config, env={"PROVIDER_KEY": "sk-held", "CONTEXTFOLD_ACCESS__KEYS__APP": KEY})
    assert proxy.chat([user("Hello")]).status_code == 401
    assert proxy.responses("Hello", {"Authorization": f"Bearer {KEY}"}).status_code == 200
    assert provider.last.headers["Authorization"] == "Bearer sk-held"
    proxy.process.terminate()
    proxy.process.wait(60)
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY.encode() not in written and b"sk-held" not in written
