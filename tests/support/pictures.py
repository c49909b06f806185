"""Images of one colour, and a provider's models that see them or do not."""

import asyncio
import base64
import io
import json

from PIL import Image, ImageColor

from support.histories import assistant, user
from support.provider import error

NO_VISION = "Invalid content type. image_url is only supported by certain models."
COLOURS = ("red", "green", "blue", "yellow", "purple", "orange", "pink", "brown", "grey", "black", "white", "teal")


def png(colour, size=(64, 64)):
    Image.new("RGB", size, ImageColor.getrgb(colour)).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def data_url(colour, size=(64, 64)):
    return "data:image/png;base64," + base64.b64encode(png(colour, size)).decode()


URLS = {colour: data_url(colour) for colour in COLOURS}


def description(colour):
    return f"A {colour} square. Its label reads {colour.upper()}-4471."


def urls_in(value):
    if isinstance(value, list):
        return [url for inner in value for url in urls_in(inner)]
    if not isinstance(value, dict):
        return []
    if url := value.get("image_url"):
        return [url["url"] if isinstance(url, dict) else url]
    return urls_in(list(value.values()))


def is_description_call(seen):
    return "Describe this image" in seen.text


class Models:
    """Scripts a provider. Its model "blind" refuses images, and the others describe them when asked to."""

    def __init__(self, provider):
        self.provider, self.refusal, self.delay, self.says = provider, None, 0, description
        provider.script, provider.listed = self._answer, ["model", "blind", "eyes"]

    @property
    def chats(self):
        return [seen for seen in self.provider.seen if not is_description_call(seen)]

    @property
    def last(self):
        return self.chats[-1]

    @property
    def shown(self):
        return self._colours([self.last])

    @property
    def described(self):
        return self._colours(filter(is_description_call, self.provider.seen))

    def _colours(self, requests):
        names = {url: colour for colour, url in URLS.items()}
        return [names.get(url, url) for seen in requests for url in urls_in(seen.items)]

    async def _answer(self, request, seen):
        if urls_in(seen.items) and seen.body["model"] == "blind":
            return error(400, NO_VISION)
        if self.refusal and (refused := self.refusal(self._colours([seen]))):
            return refused
        if is_description_call(seen):
            await asyncio.sleep(self.delay)
            return await self.provider.reply(request, seen, self.says(*self._colours([seen])))
        return None


class Talk:
    """A conversation on one of the two APIs."""

    def __init__(self, api, proxy, model="model"):
        self.api, self.proxy, self.model, self.history = api, proxy, model, []

    def message(self, text, *images):
        urls = [URLS.get(image, image) for image in images]
        if self.api == "chat":
            parts = [{"type": "text", "text": text}, *({"type": "image_url", "image_url": {"url": u}} for u in urls)]
        else:
            parts = [{"type": "input_text", "text": text}, *({"type": "input_image", "image_url": u} for u in urls)]
        return user(parts if images else text)

    def add(self, text, *images):
        self.history += [self.message(text, *images), assistant("Noted.")]

    def ask(self, text, *images, headers=None):
        """Asks without adding to the history."""
        send = getattr(self.proxy, self.api)
        return send([*self.history, self.message(text, *images)], headers, model=self.model)

    def say(self, text, *images):
        reply = self.ask(text, *images)
        assert reply.status_code == 200, reply.text
        self.add(text, *images)
        return reply


def extends(later, earlier):
    return json.dumps(later.items).startswith(json.dumps(earlier.items)[:-1])
