"""A web page cannot call the proxy, and a container can."""

from support.histories import user

HELLO = [user("Hello")]


def test_addresses_and_container_names_are_served(proxy):
    for host in ("localhost", "[::1]:8787", "172.17.0.1:80", "contextfold", "Host.Docker.Internal:8787"):
        assert proxy.chat(HELLO, {"Host": host}).status_code == 200, host
    assert proxy.chat(HELLO, {"Origin": proxy.url}).status_code == 200


def test_other_names_and_pages_are_refused_by_the_name_of_the_setting(proxy, provider):
    refused = [
        ({"Host": "page.example"}, "allowed_hosts"),
        ({"Host": "127.0.0.1.page.example", "Origin": "http://127.0.0.1.page.example"}, "allowed_hosts"),
        ({"Origin": "https://page.example"}, "allowed_origins"),
        ({"Origin": "http://127.0.0.1:1"}, "allowed_origins"),
        ({"Origin": "null"}, "allowed_origins"),
        ({"Sec-Fetch-Site": "cross-site"}, "allowed_origins"),
    ]
    for headers, setting in refused:
        for response in (proxy.chat(HELLO, headers), proxy.http.get("/v1/memories", headers=headers)):
            assert response.status_code == 403 and setting in response.json()["error"]["message"]
            assert "Access-Control-Allow-Origin" not in response.headers
    assert not provider.seen


def test_the_settings_allow_more_as_people_paste_them(start_proxy):
    proxy = start_proxy(allowed_hosts="https://LLM.example/v1, *.team.example", allowed_origins="https://chat.example/")
    for host in ("llm.example:443", "a.team.example"):
        assert proxy.chat(HELLO, {"Host": host}).status_code == 200
    page = {"Origin": "https://chat.example"}
    asking = page | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for response in (proxy.http.options("/v1/chat/completions", headers=asking), proxy.chat(HELLO, page)):
        assert (response.status_code, response.headers["Access-Control-Allow-Origin"]) == (200, page["Origin"])
    for other in ("http://chat.example", "https://chat.example.page.example"):
        assert proxy.chat(HELLO, {"Origin": other}).status_code == 403


def test_an_origin_may_be_an_ipv6_address_or_any(start_proxy):
    proxy = start_proxy(allowed_origins="http://[::1]:3000")
    assert [proxy.chat(HELLO, {"Origin": f"http://{host}:3000"}).status_code for host in ("[::1]", "1")] == [200, 403]
    assert start_proxy(allowed_origins="*").chat(HELLO, {"Origin": "null"}).status_code == 200


def test_a_doubled_slash_does_not_let_a_pages_tag_through(proxy):
    assert proxy.http.get(f"{proxy.url}//v1/models", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
