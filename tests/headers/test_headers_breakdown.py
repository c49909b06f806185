"""The breakdown counts what was really sent."""

import pytest
from support.histories import assistant, chatter, prose, step, system, tool, user

CATEGORIES = ("System", "Tools", "Mcp", "Skills", "Conversation", "Summaries", "Recalled", "Memories")


def tokens(reply):
    counts = {name: int(reply.headers[f"X-Context-Tokens-{name}"]) for name in CATEGORIES}
    other = int(reply.headers.get("X-Context-Tokens-Other", 0))
    assert sum(counts.values()) + other == int(reply.headers["X-Context-Tokens-Total"])
    return counts


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("size", "action"), [(500, "passthrough"), (20_000, "compacted")])
def test_every_reply_has_the_whole_table(provider, proxy, api, stream, size, action):
    reply = getattr(proxy, api)([system(prose(100)), *chatter(size), user("Who found the map?")], stream=stream)
    headers = reply.headers
    assert sum(tokens(reply).values()) == pytest.approx(provider.last.tokens, rel=0.02)
    assert int(headers["X-Context-Tokens-Original"]) == pytest.approx(size + 100, rel=0.15)
    assert (headers["X-Context-Action"], headers["X-Context-Estimate"]) == (action, "complete")
    assert (headers["X-Context-Window"], headers["X-Context-Window-Source"]) == ("4096", "upstream")
    assert headers["Server-Timing"].startswith("plan;dur=") and headers["X-Context-Request-Id"]
    assert "X-Context-Tokens-Other" not in headers and "X-Context-Adjusted" not in headers
    assert sum(len(name) + len(value) + 4 for name, value in headers.items() if "x-context" in name) < 1000


def test_declarations_calls_and_results_go_to_tools_mcp_or_skills(start_proxy):
    skills = f"<available_skills>{prose(200)}</available_skills>"
    history = [
        system(f"{prose(50)}\n{skills}"),
        user("Go."),
        *step("a", prose(300), name="bash"),
        *step("b", prose(600), name="mcp__docs__search"),
        *step("c", prose(900), name="github_issue"),
        *step("d", prose(100), name="skill"),
    ]
    tools = [tool("bash"), tool("mcp__docs__search"), tool("github_issue")]
    unnamed = tokens(start_proxy().chat(history, tools=tools))
    named = tokens(start_proxy(mcp_prefixes="github_").chat(history, tools=tools))
    assert (unnamed["Tools"], unnamed["Mcp"]) == pytest.approx((1350, 680), abs=50)
    assert (named["Tools"], named["Mcp"]) == pytest.approx((380, 1650), abs=50)
    assert (named["System"], named["Skills"], named["Conversation"]) == pytest.approx((60, 335, 6), abs=25)


def test_a_file_makes_the_estimate_partial_and_its_base64_is_not_counted(proxy):
    reply = proxy.chat([user([{"type": "file", "file": {"file_data": "QUJD" * 50_000}}])])
    assert reply.headers["X-Context-Estimate"] == "partial" and sum(tokens(reply).values()) < 50


def test_a_refusal_names_the_sizes_and_has_the_table(provider, proxy):
    reply = proxy.chat([system(prose(6000)), user("Hello.")])
    refusal = reply.json()["error"]
    assert (reply.status_code, refusal["code"], provider.seen) == (400, "context_length_exceeded", [])
    assert "the system prompt 6,0" in refusal["message"] and "Shorten the system prompt" in refusal["message"]
    assert reply.headers["X-Context-Action"] == "refused" and not any(tokens(reply).values())
    assert int(reply.headers["X-Context-Tokens-Original"]) > 6000


def test_last_resorts_are_reported_and_every_tool_stays_callable(provider, proxy):
    tools = [tool(f"tool_{n}", prose(150, n)) for n in range(16)]
    reply = proxy.chat([*chatter(6000), user("Hello.")], tools=tools, max_tokens=4000)
    sent = provider.last.body
    assert reply.status_code == 200
    assert reply.headers["X-Context-Adjusted"].startswith("tool-descriptions=")
    assert reply.headers["X-Context-Adjusted"].endswith(f"reply-limit={sent['max_tokens']}")
    assert [t["function"] | {"description": ""} for t in sent["tools"]] == [
        t["function"] | {"description": ""} for t in tools
    ]


def test_a_conversation_keeps_its_id_as_it_grows(proxy):
    history = [user("Hello, I am planning a trip."), assistant("Where to?"), user("North.")]
    ids = [proxy.chat(messages).headers["X-Context-Conversation"] for messages in (history[:1], history, history[2:])]
    assert ids[0] == ids[1] != ids[2]
