"""Rules, dates and codes stay word for word, and an old value never comes without its correction."""

import pytest
from support.histories import assistant, chatter, prose, user

RULES = {
    "en": "The meeting is on 14 October, the task code is LEAF-7, do not change these.",
    "es": "Responde siempre con frases cortas y nunca uses tablas.",
    "de": "Antworte immer auf Deutsch und verwende niemals Tabellen.",
    "ja": "必ず敬語で答えてください。表は絶対に使わないでください。",
    "fr": "Réponds toujours en français et n'utilise jamais de tableaux.",
    "pt": "Responda sempre em português e nunca use tabelas.",
    "ru": "Всегда отвечай кратко и никогда не используй таблицы.",
    "it": "Rispondi sempre in italiano e non usare mai le tabelle.",
    "nl": "Antwoord altijd in het Nederlands en gebruik nooit tabellen.",
    "pl": "Zawsze odpowiadaj po polsku i nigdy nie używaj tabel.",
    "tr": "Her zaman Türkçe cevap ver ve asla tablo kullanma.",
    "zh": "以后回答都不要用表格，必须用中文。",
}
# What was said, its correction, and a question that resembles only the first.
CORRECTIONS = {
    "en": ("The dentist visit is on 3 March.", "Sorry, I meant 9 April.", "When is the dentist visit?"),
    "es": ("La cita del dentista es el 3 de marzo.", "Perdón, quise decir el 9 de abril.", "¿Cuándo es la cita?"),
    "de": ("Der Zahnarzttermin ist am 3. März.", "Korrektur: am 9. April.", "Wann ist der Zahnarzttermin?"),
    "fr": ("Le rendez-vous est le 3 mars.", "Pardon, je voulais dire le 9 avril.", "Quand est le rendez-vous ?"),
    "ru": ("Приём у врача будет 3 марта.", "Поправка: 9 апреля.", "Когда приём у врача?"),
    "ja": ("歯医者の予約は3月3日です。", "訂正します、4月9日です。", "歯医者の予約はいつですか？"),
    "zh": ("看牙医的时间是3月3日。", "说错了，应该是4月9日。", "我什么时候看牙医？"),
    "code": ("The locker code is AX-4411.", "Actually, make that BQ-9020.", "What is the locker code?"),
}


def said(text):
    return [user(text), assistant("All right.")]


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_standing_rule_is_there_ten_windows_later(provider, proxy, rule):
    proxy.chat([*chatter(1000), *said(rule), *chatter(41_000, 1), user("Which bridge did the baker sketch?")])
    assert rule in provider.last.text


def test_an_early_rule_survives_every_fold_of_a_live_chat(provider, proxy):
    history, digests = [*said(RULES["en"]), *chatter(41_000)], set()
    for length in range(3, len(history), 20):
        proxy.chat(history[:length])
        assert RULES["en"] in provider.last.text
        digests.add(provider.last.items[0]["content"])
    assert len(digests) > 10


@pytest.mark.parametrize(("old", "fix", "question"), CORRECTIONS.values(), ids=CORRECTIONS)
@pytest.mark.parametrize("pin_share", [0.25, 0])
def test_a_corrected_value_comes_with_its_correction(provider, start_proxy, old, fix, question, pin_share):
    history = [*chatter(2000), *said(old), *chatter(500, 1), *said(fix), *chatter(12_000, 2), user(question)]
    start_proxy(planner={"pin_share": pin_share}).chat(history)
    text = provider.last.text
    assert old in text and text.rindex(fix) > text.rindex(old)


def test_more_values_than_the_share_holds_stay_searchable(provider, proxy):
    history = [
        m for n in range(600) for m in said(f"Parcel number {n} of the shipment has the code PK-{7000 + 3 * n}.")
    ]
    history[500:502] = said("The greenhouse gate has the code ZETA-88.")
    assert proxy.chat([*history, user("Thanks.")]).status_code == 200
    proxy.chat([*history, user("What was the code of the greenhouse gate?")])
    assert "ZETA-88" in provider.last.text


def test_the_first_message_can_be_asked_for(provider, proxy):
    proxy.chat([*said("Hello, let us talk about gardens."), *chatter(20_000), user("What did I say first?")])
    assert "let us talk about gardens" in provider.last.text


@pytest.mark.parametrize("filler", [prose(30_000), "今天的天气很好，我们去公园散步了。" * 3000], ids=["en", "zh"])
def test_one_giant_message_keeps_its_ends_and_what_is_asked(provider, proxy, filler):
    middle = len(filler) // 2
    fact, question = "The spare key hangs inside the beehive.", "Where does the spare key hang?"
    reply = proxy.chat([user(f"Read this diary.\n\n{filler[:middle]}\n{fact}\n{filler[middle:]}\n\n{question}")])
    [sent] = provider.last.items
    assert reply.headers["X-Context-Action"] == "compacted"
    assert sent["content"].startswith("Read this diary.") and sent["content"].endswith(question)
    assert fact in sent["content"] and "left out" in sent["content"]
