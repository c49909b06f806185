"""Client keys, the admin, and what needs a credential beyond loopback."""

import pytest
from aiohttp import web
from sqlalchemy import func, select
from support.histories import chatter, user
from support.provider import error
from support.proxy import KEY

from proxy.providers.exposure import check_exposure
from proxy.settings.schema import Settings
from proxy.store.tables import metadata

APP, OTHER, ADMIN = "key-of-the-app", "key-of-the-other", "key-of-the-admin"
TEAM = {"keys": {"app": APP, "other": OTHER}, "admin_key": ADMIN}
# Only the setting: a test's proxy always listens on loopback.
OPEN = {"host": "0.0.0.0"}
FACT, QUESTION = "I am allergic to peanuts.", [user("Am I allergic to peanuts?")]
LONG = [*chatter(9000), user("And then?")]


def ann(key, **others):
    return {"Authorization": f"Bearer {key}".strip(), "X-Context-User": "ann", **others}


def remember(proxy, headers):
    return proxy.post("/v1/memories", {"content": FACT}, headers)


def memories(proxy, headers):
    return [entry["content"] for entry in proxy.http.get("/v1/memories", headers=headers).json()["data"]]


def test_with_client_keys_every_call_needs_one(start_proxy, provider):
    proxy = start_proxy(access=TEAM)
    for key in ("", KEY, APP[:-1], APP.upper()):
        assert proxy.chat(QUESTION, ann(key)).headers["X-Context-Action"] == "refused"
        for path in ("/v1/models", "/v1/files", "/v1/memories", "/v1/context/conversations"):
            response = proxy.http.get(path, headers=ann(key))
            assert (response.status_code, response.json()["error"]["code"]) == (401, "invalid_api_key")
    assert not provider.seen
    for headers in (ann(APP), ann(ADMIN), {"api-key": APP}, {"X-Context-Key": APP}):
        assert proxy.chat(QUESTION, headers).status_code == 200
    assert proxy.http.get("/health").status_code == proxy.http.get("/dashboard").status_code == 200


def test_the_name_is_the_tenant_so_a_new_key_keeps_its_memories(start_proxy, provider):
    assert remember(start_proxy(access=TEAM), ann(APP)).is_success
    proxy = start_proxy(access={"keys": {"App": "a-newer-key-of-the-app", "other": OTHER}})
    assert (memories(proxy, ann("a-newer-key-of-the-app")), memories(proxy, ann(OTHER))) == ([FACT], [])


def test_only_the_admin_can_act_as_another_tenant(start_proxy):
    proxy, as_app = start_proxy(access=TEAM, **OPEN), {"X-Context-Tenant": "app"}
    remember(proxy, ann(APP))
    assert (memories(proxy, ann(ADMIN, **as_app)), memories(proxy, ann(OTHER, **as_app))) == ([FACT], [])


def test_the_dashboards_token_works_on_loopback_only(start_proxy):
    for settings, via, status in (({}, {}, 200), (OPEN, {}, 401), ({}, {"X-Forwarded-For": "192.0.2.1"}, 401)):
        proxy = start_proxy(access=TEAM, **settings)
        headers = ann(proxy.services.identities.admin_token, **via)
        assert proxy.http.get("/v1/memories/owners", headers=headers).status_code == status


def test_keyless_use_works_in_full_on_loopback(proxy, provider):
    assert remember(proxy, ann("")).is_success
    assert proxy.chat(QUESTION, ann("")).status_code == 200 and FACT in provider.last.text
    for path in ("/v1/memories", "/v1/context/conversations", "/metrics"):
        assert proxy.http.get(path, headers=ann("")).status_code == 200


@pytest.mark.parametrize("key", ["", "ollama"])
@pytest.mark.parametrize(("settings", "via"), [(OPEN, {}), ({}, {"X-Forwarded-For": "192.0.2.1"})])
def test_beyond_loopback_a_keyless_caller_chats_but_reads_nothing(start_proxy, provider, key, settings, via):
    assert remember(start_proxy(), ann(key)).is_success
    proxy, headers = start_proxy(**settings), ann(key, **via)
    assert proxy.chat([*LONG[:-1], *QUESTION], headers).headers["X-Context-Action"] == "compacted"
    assert FACT not in provider.last.text and remember(proxy, headers).status_code == 401
    for path in ("/v1/memories", "/v1/context/conversations", "/metrics"):
        assert proxy.http.get(path, headers=headers).status_code == 401


def test_beyond_loopback_an_own_key_opens_its_own_data_but_not_the_metrics(start_proxy, provider):
    proxy = start_proxy(access={"admin_key": ADMIN}, **OPEN)
    assert remember(proxy, ann(KEY)).is_success
    assert proxy.chat(QUESTION, ann(KEY)).status_code == 200 and FACT in provider.last.text
    assert [proxy.http.get("/metrics", headers=ann(key)).status_code for key in (KEY, ADMIN)] == [401, 200]
    assert start_proxy(access=TEAM, **OPEN).http.get("/metrics", headers=ann(APP)).status_code == 200


@pytest.mark.parametrize(("settings", "lists_for_all"), [({}, False), (OPEN, False), (OPEN, True)])
def test_a_caller_whom_the_provider_refuses_stores_nothing(start_proxy, provider, database, settings, lists_for_all):
    async def checks(request):
        return web.json_response({}) if request.headers.get("Authorization") == f"Bearer {KEY}" else error(401, "No.")

    def rows(connection):
        tables = (table for table in metadata.sorted_tables if table.name not in ("secrets", "claims"))
        return sum(connection.scalar(select(func.count()).select_from(table)) for table in tables)

    provider.routes = dict.fromkeys(["/v1/chat/completions", *([] if lists_for_all else ["/v1/models"])], checks)
    proxy = start_proxy(window=4096, **settings)
    assert proxy.chat(LONG, ann("a-wrong-key")).status_code == remember(proxy, ann("a-wrong-key")).status_code == 401
    proxy.stop()
    assert database.run(rows) == 0
    assert remember(start_proxy(**settings), ann(KEY)).is_success


def test_a_key_that_may_chat_but_not_list_models_can_add_memories(start_proxy, provider):
    async def forbids(request):
        return error(403, "Missing scopes.")

    async def checks(request):
        return error(400, "No model.") if request.headers["Authorization"] == f"Bearer {KEY}" else error(403, "No.")

    provider.routes = {"/v1/models": forbids, "/v1/chat/completions": checks}
    for proxy in (start_proxy(), start_proxy(**OPEN)):
        assert [remember(proxy, ann(key)).is_success for key in (KEY, "a-wrong-key")] == [True, False]


def test_with_the_provider_down_only_this_machine_can_add_memories(start_proxy, provider):
    provider.stop()
    assert remember(start_proxy(), ann(KEY)).is_success
    assert remember(start_proxy(**OPEN), ann(KEY)).status_code == 502


HOSTED, LOCAL = "https://api.example.com/v1", "http://localhost:18181"
WRITER = {"writer": {"url": HOSTED, "key": "sk-writer"}}


@pytest.mark.parametrize(
    "held",
    [
        {"upstream": HOSTED, "access": {"upstream_key": "sk-held", "admin_key": ADMIN}},
        {"providers": [{"url": HOSTED, "key": "sk-held"}]},
        {"providers": [{"url": HOSTED, "headers": {"X-Api-Key": "sk-held"}}]},
        {"upstream": "https://name:sk-held@api.example.com"},
        {"upstream": f"{HOSTED}?api-key=sk-held"},
        {"upstream": LOCAL, **WRITER},
        {"upstream": LOCAL, "writer": {"url": f"{HOSTED}?api-key=sk-held"}},
    ],
)
def test_held_keys_are_not_offered_to_the_network(held):
    with pytest.raises(ValueError, match=r"access\.keys") as refusal:
        check_exposure(Settings(**held, **OPEN))
    assert "sk-" not in str(refusal.value)
    for host in ("127.0.0.1", "::1", "localhost"):
        check_exposure(Settings(**held, host=host))
    check_exposure(Settings(**held | OPEN | {"access": held.get("access", {}) | TEAM}))


def test_passing_callers_keys_on_needs_no_client_key():
    for settings in ({"upstream": LOCAL}, {"upstream": f"{HOSTED}?api-version=1", **WRITER}):
        assert check_exposure(Settings(**settings, **OPEN)) is None
