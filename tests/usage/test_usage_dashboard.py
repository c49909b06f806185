import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from playwright.sync_api import expect
from support.histories import assistant, chatter, system, user
from support.provider import Provider, error
from support.proxy import KEY
from support.usage import IMAGE, caller_of, note, record_of, sample

from proxy.store.usage_writes import add_samples

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
ANNA = {"X-Context-User": "Zoë".encode()}


@pytest.fixture
def provider():
    """Starting one runs an event loop, and this thread's is Playwright's."""
    with ThreadPoolExecutor(1) as thread:
        yield (provider := thread.submit(Provider).result())
    provider.stop()


def turn(proxy, *texts, **fields):
    history = [message for text in texts for message in (user(text), assistant("Noted."))][:-1]
    return record_of(proxy, proxy.chat(history, **fields))


def folded_chat(proxy):
    """Three turns, of which the second makes a fold."""
    history = [system("Be brief."), *chatter(6000)]
    endings = (history[:2], [*history, user("Hello")], [*history, user("Hello"), assistant("Noted."), user("Go on")])
    return [proxy.chat(messages) for messages in endings][-1]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")


def remember(proxy, *contents, headers=ANNA):
    proxy.chat([user("Hi")], headers)
    for content in contents:
        proxy.post("/v1/memories", {"content": content}, headers).raise_for_status()


def remembered(proxy):
    return [memory["content"] for memory in proxy.http.get("/v1/memories", headers=ANNA).json()["data"]]


def test_the_printed_link_opens_an_empty_state_that_gives_way_to_the_first_chat(start_process, page):
    proxy = start_process()
    page.goto(re.search(r"http\S+/dashboard#token=\w+", proxy.log)[0])
    expect(page.locator("main")).to_contain_text(f"Set your client's OpenAI base URL to {proxy.url}/v1")
    assert "token" not in page.url
    page.reload()
    expect(page.get_by_role("heading", name="No conversations yet")).to_be_visible()
    proxy.chat([user("Hi")])
    expect(page.get_by_role("heading", name="Current context")).to_be_visible()


def test_without_the_link_a_key_shows_its_own_data_only(start_proxy, page):
    proxy = start_proxy(access={"keys": {"team": (key := "k" * 32)}})
    proxy.http.headers["Authorization"] = f"Bearer {key}"
    proxy.chat([user("Hi")], model="others")
    remember(proxy, "I keep bees.")
    page.goto(f"{proxy.url}/dashboard")
    page.get_by_label("API key").fill(KEY)
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("client keys")
    page.get_by_label("API key").fill(f" Bearer {key} ")
    page.get_by_label("User").fill("Zoë")
    press(page, "Sign in")
    expect(page.locator("#list li strong")).to_have_text(["model"])
    page.get_by_role("link", name="Memories").click()
    expect(page.locator(".content")).to_have_text(["I keep bees."])
    press(page, "Sign out")
    page.reload()
    expect(page.get_by_label("API key")).to_be_visible()


def test_a_folded_chat_shows_its_gauge_bar_strip_chart_and_totals(proxy, provider, page, visit):
    record = record_of(proxy, reply := folded_chat(proxy))
    note(proxy, reply, "call", "summary", input_tokens=1200, output_tokens=34)
    estimate, counted = record["estimate"], record["usage"]["input_tokens"]
    visit()
    expect(page.get_by_role("meter")).to_have_attribute("aria-valuetext", f"{counted:,} of 4,096 tokens")
    expect(page.locator("#gauge")).to_contain_text("window from the upstream")
    expect(page.locator("#counts .value").nth(0)).to_have_text(f"≈{estimate['total']:,}")
    expect(page.locator("#counts .value").nth(1)).to_have_text(f"{counted:,}")
    width = page.locator("#breakdown .bar").bounding_box()["width"]
    for name in ("summaries", "conversation"):
        tokens = estimate["categories"][name]
        expect(page.locator("#breakdown")).to_contain_text(f"{name.title()} ≈{tokens:,}")
        share = page.locator(f"#breakdown .bar .{name}").bounding_box()["width"] / width
        assert abs(share - tokens / estimate["total"]) < 0.02
    expect(page.locator("#strip .bar span")).to_have_class([span["kind"] for span in record["spans"]])
    expect(page.locator("#strip")).to_contain_text(f"Summarised {record['messages']['summarised']} messages")
    sampled = page.locator("#latest time").evaluate("time => Date.parse(time.dateTime) / 1000")
    assert abs(sampled - record["created_at"]) < 0.01
    expect(page.locator(".plot .sent")).to_have_count(3)
    fold, second = (page.locator(part).bounding_box() for part in (".plot .fold", ".plot .sent >> nth=1"))
    assert second["x"] < fold["x"] < second["x"] + second["width"]
    expect(page.locator("#totals .value")).to_have_text([re.compile(r"^≈[1-9]"), "0%", "1,234", "3"])
    expect(page.get_by_text("partial")).to_have_count(0)
    assert len(provider.seen) == 3


def test_an_image_is_partial_and_an_unknown_window_has_counts_but_no_gauge(proxy, provider, page, visit):
    provider.listed = []
    record = record_of(proxy, proxy.chat([user([IMAGE])], stream=True))
    visit()
    expect(page.locator("#gauge")).to_have_text(f"≈{record['estimate']['total']:,} tokensWindow unknown")
    expect(page.get_by_role("meter")).to_have_count(0)
    expect(page.locator("#breakdown .badge")).to_have_text("partial")
    expect(page.locator("#counts")).to_contain_text("Not reported")
    expect(page.locator("#totals")).to_contain_text("No usage was reported")


def test_refreshing_shows_a_change_of_model_a_failure_a_refusal_and_an_outage(proxy, provider, page, visit):
    async def fail(request, seen):
        return error(503, "Down.")

    provider.listed = ["model", "larger"]
    turn(proxy, "One")
    visit()
    latest = page.locator("#latest")
    expect(latest).to_contain_text("Current context")
    turn(proxy, "One", "Two", model="larger")
    press(page, "Refresh")
    expect(latest).to_contain_text(re.compile("Last request.*The model has changed"))
    provider.script = fail
    turn(proxy, "One", "Two", "Three", model="larger")
    press(page, "Refresh")
    expect(latest).to_contain_text(re.compile("Last request.*failed with status 503.*Not reported"))
    record_of(proxy, proxy.chat([system("word " * 6000), user("One")]))
    press(page, "Refresh")
    expect(latest).to_contain_text("contextfold refused this request of ≈6,0")
    expect(page.get_by_role("meter")).to_have_count(0)
    proxy.stop()
    press(page, "Refresh")
    expect(page.locator("#detail")).to_have_text(re.compile("^contextfold is not answering"))


def test_a_slow_answer_never_overwrites_a_newer_view(proxy, page, visit):
    slow, _ = turn(proxy, "One", model="slow"), turn(proxy, "Two", model="quick")
    held = []
    page.route(f"**/conversations/{slow['conversation']}*", lambda route: held.append(route))
    visit()
    expect(page.locator("#latest")).to_contain_text("quick")
    with page.expect_request(f"**/{slow['conversation']}*"):
        page.get_by_role("link", name="slow").click()
    page.get_by_role("link", name="quick").click()
    expect(page.locator("#detail")).to_have_attribute("aria-busy", "false")
    with page.expect_request_finished(lambda request: slow["conversation"] in request.url):
        held[0].continue_()
    page.evaluate("fetch('health').then(answer => answer.json())")  # by now the page has read the slow answer
    assert "quick" in page.locator("#latest").inner_text()


def test_the_keyboard_reaches_conversations_branches_and_turns(proxy, page, visit):
    first, _, edited = turn(proxy, "One"), turn(proxy, "One", "Two " * 50), turn(proxy, "One", "Deux")
    turn(proxy, "Another", model="newer")
    visit()
    expect(page.locator("#latest")).to_contain_text("newer")
    page.get_by_label("Period").focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#counts .value").first).to_have_text(f"≈{edited['estimate']['total']}")
    for key in ("Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#counts .value").first).not_to_have_text(f"≈{edited['estimate']['total']}")
    expect(page.get_by_label("Branch")).to_be_focused()
    for key in ("Tab", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#readout")).to_contain_text(re.compile(f"Turn 1 of 2.*sent ≈{first['estimate']['total']} "))


def test_a_long_list_comes_page_by_page(proxy, page, visit):
    samples = [sample(caller_of(proxy).owner, f"conv_{number}") for number in range(25)]
    proxy.services.database.run(partial(add_samples, samples=samples))
    visit()
    expect(page.locator("#list li")).to_have_count(20)
    press(page, "Show more")
    expect(page.locator("#list li")).to_have_count(25)
    expect(page.get_by_role("button", name="Show more")).to_have_count(0)


def test_memories_are_searched_edited_traced_and_deleted(proxy, page, visit):
    remember(proxy, "I live in Lisbon.", "I keep bees.")
    remember(proxy, "I play chess.", headers={"X-Context-User": "ben"})
    visit(view="memories")
    page.get_by_label("User").select_option(caller_of(proxy, "Zoë").owner)
    expect(page.locator(".content")).to_have_text(["I keep bees.", "I live in Lisbon."])
    page.get_by_role("searchbox").fill("lisbon")
    expect(page.locator(".content")).to_have_text(["I live in Lisbon."])
    press(page, "Edit")
    expect(field := page.get_by_label("Memory", exact=True)).to_be_focused()
    field.fill("   ")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(field).to_have_value("   ")
    field.fill("I live in Porto.")
    press(page, "Save")
    press(page, "History")
    expect(page.locator("ol .content")).to_have_text(["I live in Porto.", "I live in Lisbon."])
    press(page, "Delete")
    page.keyboard.press("Enter")  # a second press lands on Keep
    assert sorted(remembered(proxy)) == ["I keep bees.", "I live in Porto."]
    press(page, "Delete")
    press(page, "Delete for good")
    expect(page.get_by_role("status")).to_have_text("Deleted.")
    assert remembered(proxy) == ["I keep bees."]


def test_stored_text_stays_text(proxy, page, visit):
    remember(proxy, MARKUP, headers={"X-Context-User": MARKUP})
    turn(proxy, "One", model=MARKUP)
    visit()
    expect(page.locator("#list strong").first).to_have_text(MARKUP)
    expect(page.locator("#latest")).to_contain_text(MARKUP)
    page.get_by_role("link", name="Memories").click()
    press(page, "History")
    expect(page.locator(".content")).to_have_text([MARKUP, MARKUP])
    expect(page.get_by_label("User")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)


def test_background_work_is_listed_with_its_failures(proxy, page, visit):
    visit(view="work")
    expect(page.get_by_role("status")).to_have_text("No background work in this period.")
    note(proxy, reply := proxy.chat([user("Hi")]), "call", "summary", "rate_limited", 2)
    note(proxy, reply, "embedding", "written", count=1500)
    press(page, "Refresh")
    expect(page.get_by_role("table", name="Failures")).to_contain_text("Model calls: summary rate limited2")
    expect(page.get_by_role("table", name="Done")).to_contain_text("Embeddings: written 1,500")


def test_both_themes_are_readable_and_nothing_overflows_a_phone(proxy, page, visit):
    remember(proxy, "My site is https://example.com/" + "long" * 40, headers={"X-Context-User": "name" * 40})
    turn(proxy, "One", model="name" * 40)
    note(proxy, folded_chat(proxy), "call", "summary", "timeout", input_tokens=12_345_678)
    page.set_viewport_size({"width": 320, "height": 640})
    visit()
    steps = [("Conversations", "#list li"), ("turns", "#chart"), ("All conversations", "#list li"), ("name", "#chart")]
    for link, part in [*steps, ("Memories", ".memory"), ("Background work", "td")]:
        page.get_by_role("link", name=link).first.click()
        expect(page.locator(part).first).to_be_visible()
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 320, link

    def lightness(name):
        return int(page.locator("body").evaluate(f"body => getComputedStyle(body).{name}.match(/\\d+/)[0]"))

    for scheme, sign in (("light", 1), ("dark", -1)):
        page.emulate_media(color_scheme=scheme)
        assert sign * (lightness("backgroundColor") - lightness("color")) > 180
