import itertools

import pytest
from hypothesis import HealthCheck, settings
from support.provider import Provider
from support.proxy import Proxy, ProxyProcess

pytest_plugins = ["support.databases"]

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture
def provider():
    yield (provider := Provider())
    provider.stop()


@pytest.fixture
def stopping(storage):
    """Takes anything with `stop()`, and stops it after the test, before its database goes."""
    running = []
    yield lambda server: running.append(server) or server
    for server in reversed(running):
        server.stop()


@pytest.fixture
def start_proxy(provider, stopping, tmp_path, storage):
    """Each proxy of one test has the same database, as after a restart or on a replica."""

    def start(**settings):
        settings["storage"] = storage | settings.get("storage", {})
        return stopping(Proxy(**{"upstream": provider.url, "data_dir": tmp_path / "data"} | settings))

    return start


@pytest.fixture
def proxy(start_proxy):
    return start_proxy()


@pytest.fixture
def start_process(provider, stopping, tmp_path, storage):
    logs = (tmp_path / f"serve-{number}.log" for number in itertools.count())

    def start(*arguments, env=None):
        env = {f"CONTEXTFOLD_STORAGE__{name.upper()}": str(value) for name, value in storage.items()} | (env or {})
        defaults = ("--upstream", provider.url, "--data-dir", tmp_path / "data")
        return stopping(ProxyProcess(next(logs), *defaults, *arguments, env=env))

    return start
