import base64
import json

import pytest
from support.pictures import data_url, extends, png
from support.provider import error

from proxy.images.refusals import Refusal, read_refusal
from proxy.tokens.images import ImagePricing
from proxy.wire.images import read_image

HEAD, RED = "data:image/png;base64,", base64.b64encode(png("red")).decode()
BROKEN = HEAD + "this is not base64!"
NOISE = HEAD + base64.b64encode(b"valid base64, but no image").decode()


def read(url):
    return read_image({"type": "image_url", "image_url": {"url": url}}, ImagePricing.TILES)


@pytest.mark.parametrize("encoded", ["", "====", "A", "AAAAA", "b'AAAA'", "AAAA…", "\ud83d", HEAD + RED])
def test_what_no_provider_can_decode_is_broken(encoded):
    assert read(HEAD + encoded).is_broken


@pytest.mark.parametrize(
    "url",
    [
        HEAD + RED.rstrip("="),
        HEAD + base64.encodebytes(png("red")).decode().replace("\n", "\r\n"),
        HEAD + RED.replace("+", "%2B").replace("=", "%3D"),
        " DATA:image/PNG;charset=utf-8;BASE64," + RED,
    ],
)
def test_base64_as_programs_write_it_is_read_alike(url):
    image = read(url)
    assert (image.is_broken, image.is_readable, image.tokens) == (False, True, 255)


def test_an_image_costs_what_its_pixels_do():
    assert read(data_url("red", (2048, 4096))).tokens == 1105


def test_invalid_base64_in_the_newest_turn_gets_a_clear_error(start_talk, models):
    talk = start_talk()
    talk.add("Hello.")
    reply = talk.ask("Look.", "red", BROKEN)
    problem = reply.json()["error"]
    assert (reply.status_code, problem["code"]) == (400, "invalid_base64")
    assert problem["param"] in ("messages[2]", "input[2]")
    assert "valid base64" in problem["message"]
    assert models.provider.seen == []


def test_invalid_base64_in_an_old_turn_never_blocks_the_chat(start_talk, models):
    talk = start_talk()
    talk.history.append(talk.message("Look.", BROKEN))
    assert talk.say("Try this one.", "red").headers["X-Context-Images"] == "direct=1, placeholder=1"
    assert (models.shown, len(models.chats)) == (["red"], 1)


@pytest.mark.parametrize("api", ["responses"])
def test_a_tools_broken_image_is_old_once_the_user_has_spoken(start_talk, models):
    talk, image = start_talk(), {"type": "input_image", "image_url": BROKEN}
    talk.history += [
        talk.message("Look."),
        {"type": "function_call", "call_id": "c1", "name": "view_image", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": [image]},
    ]
    assert talk.proxy.responses(talk.history).json()["error"]["code"] == "invalid_base64"
    assert talk.say("Never mind.").headers["X-Context-Images"] == "placeholder=1"


def test_with_images_off_nothing_is_checked(start_talk, models):
    start_talk(images={"enabled": False}).say("Look.", BROKEN)
    assert models.shown == [BROKEN]


def test_an_image_that_we_cannot_read_is_left_to_the_provider(start_talk, models):
    reply = start_talk().say("Look.", NOISE, "data:image/svg+xml,<svg/>")
    assert models.last.raw == reply.request.content


@pytest.mark.parametrize("bad", ["green", NOISE])
def test_an_image_that_the_provider_refused_is_left_out_once_it_is_old(start_talk, models, bad):
    models.refusal = lambda colours: error(400, "Could not process image.") if bad in colours else None
    talk = start_talk()
    talk.say("One.", "red")
    assert "Could not process image." in talk.ask("Two.", bad).text
    talk.history.append(talk.message("Two.", bad))
    talk.say("Never mind.")
    before, calls = models.last, len(models.chats)
    assert models.shown == ["red"]
    talk.say("Go on.")
    assert extends(models.last, before)
    assert len(models.chats) == calls + 1


@pytest.mark.parametrize(("status", "message"), [(400, "At most 2 image(s) may be provided."), (413, "Too large.")])
def test_old_images_give_way_to_a_providers_limit(start_talk, models, status, message):
    models.refusal = lambda colours: error(status, message) if len(colours) > 2 else None
    talk = start_talk()
    for colour in ("red", "green", "blue", "pink"):
        talk.say("Look.", colour)
    assert models.shown == ["blue", "pink"]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "Invalid content type. image_url is only supported by certain models."),
        (404, "No endpoints found that support image input"),
        (400, "this model does not support image input"),
        (400, "Failed to deserialize the JSON body: messages[0]: unknown variant `image_url`, expected `text`"),
        (500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"),
        (400, "Unsupported content part type for text-only server: image_url"),
        (400, "Qwen/Qwen3-8B is not a multimodal model"),
        (400, "At most 0 image(s) may be provided in one prompt."),
        (400, "messages[0].content must be a string"),
    ],
)
def test_refusals_that_mean_text_only(status, message):
    assert read_refusal(status, json.dumps({"error": {"message": message}}).encode()) is Refusal.TEXT_ONLY


@pytest.mark.parametrize(
    ("status", "message", "refusal"),
    [
        (400, "You uploaded an unsupported image.", Refusal.SOME_IMAGE),
        (400, "This model does not support image format bmp.", Refusal.SOME_IMAGE),
        (400, "This model does not support images in tool messages.", Refusal.SOME_IMAGE),
        (400, "Animated images are not supported.", Refusal.SOME_IMAGE),
        (400, "image exceeds 5 MB maximum", Refusal.SOME_IMAGE),
        (429, "Too many images per minute.", None),
        (503, "The image service is down.", None),
        (400, "Unknown parameter.", None),
    ],
)
def test_refusals_that_do_not(status, message, refusal):
    assert read_refusal(status, json.dumps({"error": {"message": message}}).encode()) is refusal


def test_a_reply_that_talks_about_images_is_no_refusal():
    reply = {"choices": [{"message": {"content": "This model does not support image input."}}], "error": None}
    assert read_refusal(200, json.dumps(reply).encode()) is None
