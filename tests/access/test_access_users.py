"""Whom a request speaks for."""

import time

import jwt
import pytest
from support.histories import assistant, user
from support.usage import record_of

from proxy.access.identity import Identities
from proxy.errors import ProxyError
from proxy.http import Connection
from proxy.settings.schema import Settings

SECRET = "the secret that Open WebUI signs with"
SIGNED = {"access": {"openwebui_secret": SECRET}}


def token(secret=SECRET, algorithm="HS256", **changes):
    claims = {"sub": "ann", "iss": "open-webui", "iat": int(time.time()), "exp": int(time.time()) + 3000} | changes
    key = secret and jwt.Key.from_secret(secret, algorithm)
    return jwt.encode({name: value for name, value in claims.items() if value is not None}, key, algorithm)


@pytest.fixture
def caller(database):
    def caller(headers, body=None, query=b"", **settings):
        scope = {"headers": [(k.lower().encode(), v.encode()) for k, v in headers.items()], "query_string": query}
        return Identities(Settings(**settings), database).caller(Connection(scope, None, None), body)

    return caller


def test_each_way_of_naming_a_user(caller):
    assert caller({"X-Context-User": "José"}).user == "José"
    assert caller({"X-OpenWebUI-User-Id": "ann"}).user == caller({"X-OpenWebUI-User-Jwt": token()}).user == "ann"
    assert caller({"X-Context-User": "ann"}, single_user=True).user == "me"
    assert caller({"X-Context-User": ""}, {"user": "ann"}).user is None
    assert caller({}, {"safety_identifier": "ann"}, trust_body_user=True).user == "ann"


@pytest.mark.parametrize("name", ["a" * 257, "a\0", "\ud83d"])
def test_a_name_that_cannot_be_stored_is_refused(caller, name):
    with pytest.raises(ProxyError, match="256 printable"):
        caller({}, {"user": name}, trust_body_user=True)


def test_a_key_is_one_tenant_in_any_place_and_two_keys_are_another(caller):
    same = [caller({"Authorization": "bearer  a"}), caller({"api-key": "a"}), caller({}, query=b"x=1&api-key=a")]
    others = [caller({}), caller({"api-key": "b"}), caller({"Authorization": "Bearer a", "api-key": "b"})]
    assert len({each.owner for each in same}) == 1 and len({each.owner for each in same + others}) == 4


@pytest.mark.parametrize("header", ["Ocp-Apim-Subscription-Key", "X-LiteLLM-Api-Key"])
def test_a_gateways_own_key_header_tells_tenants_apart(caller, header):
    assert len({caller({"Authorization": "Bearer unused", header: key}).tenant for key in "aab"}) == 2


def test_with_a_secret_only_the_signed_name_counts(caller):
    assert caller({"X-OpenWebUI-User-Jwt": token(), "X-Context-User": "bob"}, **SIGNED).user == "ann"
    assert caller({}, {"user": "bob"}, trust_body_user=True, **SIGNED).user is None
    for header in ("X-Context-User", "X-OpenWebUI-User-Id"):
        with pytest.raises(ProxyError, match="plain header"):
            caller({header: "ann"}, **SIGNED)


def test_listed_clients_may_still_use_a_plain_header(caller):
    access = SIGNED["access"] | {"keys": {"codex": "the-key-of-codex"}, "unsigned_clients": ["Codex"]}
    assert caller({"api-key": "the-key-of-codex", "X-Context-User": "ann"}, access=access).user == "ann"


def test_a_bad_token_never_reaches_the_provider(start_proxy, provider):
    proxy = start_proxy(**SIGNED)
    bad = {
        token(SECRET.upper()): "not signed",
        token(exp=1000): "out of date",
        token(None, "none"): "not one of",
        token(iss="other"): "not one of",
        token(exp=None): "not one of",
        token(sub=None): "not one of",
        "a.b.c": "not one of",
    }
    for shown, cause in bad.items():
        response = proxy.chat([user("Hello")], {"X-OpenWebUI-User-Jwt": shown})
        assert response.status_code == 401 and cause in response.json()["error"]["message"]
    assert not provider.seen
    assert proxy.chat([user("Hello")], {"X-OpenWebUI-User-Jwt": token()}).status_code == 200


@pytest.mark.parametrize(("chat_id", "conversations"), [("saved", 1), ("temporary:tab", 2)])
def test_temporary_chats_that_share_an_id_stay_apart(proxy, chat_id, conversations):
    replies = [proxy.chat([user(text)], {"X-OpenWebUI-Chat-Id": chat_id}) for text in ("One", "One", "Two")]
    assert len({reply.headers["X-Context-Conversation"] for reply in replies}) == conversations


def test_a_users_memories_stay_out_of_a_channel(proxy, provider):
    ann, fact = {"X-OpenWebUI-User-Id": "ann"}, "I am allergic to peanuts."
    assert proxy.post("/v1/memories", {"content": fact}, ann).is_success
    for chat in ("saved", "channel:team"):
        proxy.chat([user("Am I allergic to peanuts?")], ann | {"X-OpenWebUI-Chat-Id": chat})
    assert [fact in seen.text for seen in provider.seen] == [True, False]


def test_a_turn_that_only_opens_like_a_task_is_a_turn(proxy):
    def is_task(messages, **fields):
        return record_of(proxy, proxy.chat(messages, **fields))["task"]

    prompt = user("### Task:\nAnswer from the documents.")
    assert is_task([prompt])
    assert not is_task([prompt], stream=True)
    assert not is_task([user("Hello"), assistant("Hello."), prompt])
