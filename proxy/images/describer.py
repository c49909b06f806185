"""Has a vision model describe each image once."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from functools import partial

from cachetools import TTLCache

from proxy.exchange.activity import Activity, Note
from proxy.exchange.exchange import Exchange
from proxy.images.pictures import Picture
from proxy.images.prompts import KEY_CHECK, describe_in
from proxy.models.calls import ModelCalls
from proxy.models.helper import Helper
from proxy.models.job import CallFailed, Job
from proxy.models.noting import once_accepted
from proxy.settings.images import ImageSettings
from proxy.store.claims import claim, release
from proxy.store.database import Database
from proxy.store.images import ImageNotes

_CLAIM_SECONDS = 600
_REMEMBERED, _REMEMBER_SECONDS = 65_536, 6 * 3600
# The model took the call, so the same call would end the same way.
_NO_TEXT = ("cut_off", "empty")
_LASTING = (*_NO_TEXT, "refused", "too_long")
_AT_ONCE = 6
# A turn's background descriptions take this share of the tokens that it forwarded, or else two images.
_SPEND_SHARE, _AT_LEAST = 0.25, 2
_KEY_CHECK_TOKENS = 16


class Describer:
    """Lives on the event loop. A description is the note that has its image's key for a name."""

    def __init__(
        self, settings: ImageSettings, database: Database, notes: ImageNotes, calls: ModelCalls, note: Note
    ) -> None:
        self._settings, self._database, self._notes, self._calls, self._note = settings, database, notes, calls, note
        self._failed: TTLCache[tuple[str, str], bool] = TTLCache(_REMEMBERED, _REMEMBER_SECONDS)
        self._accepted: TTLCache[str, bool] = TTLCache(_REMEMBERED, _REMEMBER_SECONDS)
        self._awaited: dict[tuple[str, str], asyncio.Task[None]] = {}

    def helper(self, exchange: Exchange, *, sees: bool) -> Helper | None:
        """The configured model, else the request's own if it `sees` the images."""
        settings = self._settings
        if not settings.describes or not (settings.url or settings.model or sees):
            return None
        return self._calls.helper(exchange, settings)

    def accept(self, exchange: Exchange) -> None:
        if self._settings.url:
            self._accepted[exchange.caller.tenant] = True

    async def wait_for(self, exchange: Exchange, helper: Helper, pictures: Sequence[Picture]) -> None:
        """Returns when they are described or time is up. The work goes on, for a client that tries again."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._settings.wait):
                wanted = _describable(pictures)
                if wanted and await self._is_accepted(exchange):
                    places = asyncio.Semaphore(_AT_ONCE)
                    await asyncio.wait([self._start(exchange, helper, picture, places) for picture in wanted])

    def describe_later(self, exchange: Exchange, helper: Helper, pictures: Iterable[Picture]) -> None:
        allowance, started = _SPEND_SHARE * exchange.report.breakdown.total, 0
        for picture in _describable(pictures):
            key = exchange.scope.owner, picture.image.key
            if key in self._failed or key in self._awaited:
                continue
            allowance -= picture.image.tokens + self._settings.description_tokens
            if allowance < 0 and started >= _AT_LEAST:
                return
            started += 1
            self._calls.spawn(("image", *key), partial(self._in_background, exchange, helper, picture))

    def forget(self, owner: str) -> None:
        """May be called from any thread."""
        for key, task in self._awaited.copy().items():
            if key[0] == owner:
                task.get_loop().call_soon_threadsafe(task.cancel)

    async def _is_accepted(self, exchange: Exchange) -> bool:
        """A describer at another URL is not paid with the caller's key, so a stranger's key is tried out first."""
        if not self._settings.url or exchange.caller.has_client_key or exchange.caller.tenant in self._accepted:
            return True
        own = self._calls.helper(exchange)
        assert own
        try:
            await own.complete(Job("image", KEY_CHECK, _KEY_CHECK_TOKENS, urgent=True))
        except CallFailed as failure:
            return failure.code in _NO_TEXT
        return True

    def _start(
        self, exchange: Exchange, helper: Helper, picture: Picture, places: asyncio.Semaphore
    ) -> asyncio.Task[None]:
        async def work() -> None:
            async with places:
                await self._describe(exchange, helper, picture, urgent=True)

        if (key := (exchange.scope.owner, picture.image.key)) not in self._awaited:
            self._awaited[key] = asyncio.create_task(work())
            self._awaited[key].add_done_callback(lambda _: self._awaited.pop(key))
        return self._awaited[key]

    async def _in_background(self, exchange: Exchange, helper: Helper, picture: Picture) -> None:
        owner, key = exchange.scope.owner, picture.image.key
        if await asyncio.to_thread(claim, self._database, owner, f"image {key}", _CLAIM_SECONDS):
            try:
                if not await asyncio.to_thread(self._notes.find, owner, [key]):
                    await self._describe(exchange, helper, picture, urgent=False)
            finally:
                await asyncio.to_thread(release, self._database, owner, f"image {key}")

    async def _describe(self, exchange: Exchange, helper: Helper, picture: Picture, *, urgent: bool) -> None:
        scope, key, tokens = exchange.scope, picture.image.key, self._settings.description_tokens
        activity = partial(Activity, exchange.caller, scope.conversation, "image")
        try:
            text = await helper.complete(
                Job("image", describe_in(tokens), tokens, image_url=picture.url, urgent=urgent)
            )
        except CallFailed as failure:
            if failure.code in _LASTING:
                self._failed[scope.owner, key] = True
            once_accepted(self._note, exchange)(activity("described", failure.code))
        else:
            self._notes.remember(scope.owner, {key: text})
            # One that is still awaited is stored with its request, once the provider accepts that.
            if exchange.report.is_accepted:
                await asyncio.to_thread(self._notes.put, scope, {key: text})
            self._note(activity("described"))


def _describable(pictures: Iterable[Picture]) -> list[Picture]:
    """A file that the provider holds is out of a describer's reach, and it must not be led to read its own disk."""
    by_key = {picture.image.key: picture for picture in pictures if not picture.image.is_broken}
    return [p for p in by_key.values() if p.image.is_inline or p.url.startswith(("http://", "https://"))]
