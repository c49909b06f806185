import pytest

from proxy.text import phrases
from proxy.text.cues import Cue, marked_sentences, question_share, values

# Per language: rules, narrative that looks like rules, corrections, a date within brackets, an unmarked question.
LANGUAGES = {
    "en": (
        "From now on, be terse|Never use tabs|Always answer in French|Sam: do not change these|- Call me Sam"
        "|Remember that the port is fixed|Please don’t touch the tests|Answer only in JSON|You must cite sources"
        "|One more thing, never deploy on a whim|Could you always add a summary?|I'm allergic to nuts"
        "|Fix the bug but don't add dependencies|All prices should be in euros|I prefer short answers",
        "I always loved painting|I don't know|Never thought of that|Don't worry|Always happy to help"
        "|Remember that trip we took?|You must be tired|Don't you like it?|We may march on|A well-known face",
        "Actually it is blue|Correction: two beds|I meant the other one|It was moved to Leeds|We rescheduled"
        "|She no longer works there|Take the bus instead|Not Paris but Lyon|Scratch that",
        "We meet on [14 October 2027] here",
        "remind me where we parked",
    ),
    "es": (
        "A partir de ahora sé breve|Nunca uses emojis|Responde siempre en español",
        "Siempre me gustó pintar|No sé",
        "En realidad es azul",
        "Será [3 de marzo de 2027] allí",
        "cuál era el código",
    ),
    "de": (
        "Ab jetzt bitte kurz|Antworte immer auf Deutsch|Verwende niemals Emojis",
        "Ich habe immer gern gemalt|Ich weiß nicht",
        "Der Termin wurde verschoben",
        "Es war der [14. Oktober] dort",
        "wie lautet der Code",
    ),
    "fr": (
        "Désormais, sois bref|N'utilise jamais d'emojis|Réponds toujours en français",
        "J'ai toujours aimé peindre|Je ne sais pas",
        "En fait, c'est bleu",
        "Rendez-vous le [1er mars] ici",
        "rappelle-moi le code",
    ),
    "pt": (
        "De agora em diante seja breve|Nunca use emojis",
        "Sempre gostei de pintar|Não sei",
        "Na verdade é azul",
        "Será em [14 de outubro] aqui",
        "qual era o código",
    ),
    "it": (
        "D'ora in poi sii breve|Non usare emoji",
        "Ho sempre amato dipingere|Non lo so",
        "La cena è stata spostata",
        "Ci vediamo il [14 ottobre] qui",
        "ricordami il codice",
    ),
    "nl": (
        "Antwoord altijd kort|Gebruik nooit emoji",
        "Ik heb altijd graag geschilderd",
        "Ik bedoelde blauw",
        "Het is op [3 maart] daar",
        "wat was de code",
    ),
    "pl": (
        "Zawsze odpowiadaj po polsku|Nigdy nie używaj emoji",
        "Zawsze lubiłem malować|Nie wiem",
        "Spotkanie przeniesiono",
        "Będzie [14 października] tam",
        "przypomnij mi kod",
    ),
    "tr": (
        "Her zaman Türkçe cevap ver|Asla emoji kullanma",
        "Her zaman resim yapmayı sevdim",
        "Aslında mavi",
        "Toplantı [14 Kasım] günü",
        "kod neydi",
    ),
    "ru": (
        "Всегда отвечай по-русски|Никогда не используй эмодзи|Запомни: я не ем мясо",
        "Я всегда любил рисовать|Не знаю",
        "Встречу перенесли на вечер",
        "Встреча [3 марта] утром",
        "напомни код",
    ),
    "uk": (
        "Завжди відповідай українською|Ніколи не використовуй емодзі",
        "Я завжди любив малювати",
        "Насправді він синій",
        "Зустріч [14 жовтня] вранці",
        "нагадай код",
    ),
    "el": ("Μην χρησιμοποιείς emoji", "Δεν ξέρω", "Εννοούσα το μπλε", "Στις [3 Μαρτίου] εκεί", "πότε φεύγουμε"),
    "ar": (
        "أجب دائماً بالعربية|لا تستخدم الرموز",
        "لا أعرف|أحببت الرسم دائما",
        "في الواقع هو أزرق",
        "الموعد [١٤ أكتوبر] هناك",
        "ذكرني بالرمز",
    ),
    "fa": (
        "همیشه به فارسی جواب بده|از ایموجی استفاده نکن",
        "همیشه نقاشی را دوست داشتم",
        "منظورم آبی بود",
        "جلسه [۱۴ مهر] است",
        "کد چیست",
    ),
    "hi": (
        "हमेशा हिंदी में जवाब दो|इमोजी का प्रयोग मत करो",
        "मुझे हमेशा से चित्रकारी पसंद थी",
        "दरअसल वह नीला है",
        "बैठक [१४ अक्टूबर] को है",
        "कोड क्या था",
    ),
    "vi": (
        "Luôn trả lời bằng tiếng Việt|Đừng dùng emoji",
        "Tôi luôn thích vẽ",
        "Thực ra nó màu xanh",
        "Họp vào [ngày 14 tháng 10] nhé",
        "mã là gì",
    ),
    "id": (
        "Selalu jawab dengan singkat|Jangan gunakan emoji",
        "Saya selalu suka melukis|Jangan khawatir",
        "Maksud saya biru",
        "Rapatnya [17 Agustus] nanti",
        "berapa kodenya",
    ),
    "ja": (
        "今後は日本語で答えてください|絵文字は使わないでください|必ず敬語で答えて",
        "いつも絵を描くのが好きでした|わからない",
        "会議は午後に変更になりました",
        "会議は[１０月１４日]です",
        "コードは何ですか",
    ),
    "zh": (
        "从现在开始用中文回答|請不要使用表情符號|记住，我不吃辣|以后都用英文",
        "我不要太贵的|我一直喜欢画画|好的，记住了",
        "会议改到下午了|不是紅色而是藍色",
        "会议在[10月14日]举行",
        "你知道编号吗",
    ),
    "ko": (
        "항상 한국어로 답해 주세요|이모지를 사용하지 마세요",
        "저는 항상 그림을 좋아했어요",
        "회의가 변경되었습니다",
        "회의는 [10월 14일]입니다",
        "코드가 뭐였지",
    ),
}


def column(number):
    return [text for row in LANGUAGES.values() for text in row[number].split("|")]


def found(text):
    return [(marked.cues, marked.values) for marked in marked_sentences(text)]


@pytest.mark.parametrize("text", column(0))
def test_rules(text):
    assert found(text) == [(Cue.RULE, ())]


@pytest.mark.parametrize("text", column(1))
def test_narrative(text):
    assert found(text) == []


@pytest.mark.parametrize("text", column(2))
def test_corrections(text):
    assert found(text) == [(Cue.CORRECTION, ())]


@pytest.mark.parametrize("text", column(3))
def test_dates_by_language(text):
    date = text[text.index("[") + 1 : text.index("]")]
    assert found(text.replace(f"[{date}]", date)) == [(Cue.DATE, (date,))]


@pytest.mark.parametrize("text", column(4))
def test_questions(text):
    assert question_share(text) == 1


FIGURES = {
    Cue.DATE: "Oct 14th|May 5, 2027|the 21st|2027-01-05|14.10.|14.10.2027|10/14/27|14:30|3pm|next Friday|on 5 may"
    "|on 3/14|Tuesday at 4",
    Cue.CODE: "LEAF-7|КЛЁН-42|K9|v2.3.1|884213|4821|+44 20 7946 0958|555-0142|sam@example.org|10.0.0.12"
    "|https://example.org/a?b=1|src/app/main.py|/var/log/app|7XK2P|4821-B",
    Cue.NUMBER: "10th|$4500|4500 euros|1,250.50|12 kg|15%|1999|3.14|5000元|3-day|1990s",
}


@pytest.mark.parametrize(("cue", "value"), [(cue, value) for cue, row in FIGURES.items() for value in row.split("|")])
def test_figures(cue, value):
    assert found(f"We noted {value}, as agreed") == [(cue, (value,))]


def test_a_code_inside_chinese():
    assert found("编号是YE-7吧") == [(Cue.CODE, ("YE-7",))]


def test_a_list_number_is_no_figure():
    assert found("1. Boil water") == []


def test_values():
    text = (
        "Yesterday I've met Ann Lee in Porto. She paid 12 euros for LEAF-7 around 3 May, in Porto. 我读了《红楼梦》。"
    )
    assert values(text) == ["Ann Lee", "Porto", "LEAF-7", "3 May", "红楼梦"]


def test_question_share():
    assert question_share("It rains. Is it so?") == 0.5
    assert question_share("What a day. When I left, it rained.") == question_share("") == 0


def test_every_phrase_compiles_and_names_known_lists():
    for phrase in phrases._index().phrases:
        assert "(?!)" not in phrase.pattern(only_ascii=False).pattern
