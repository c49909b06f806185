"""The text that is sent in an image's place. Once sent it stays, so that the provider's cache keeps working."""

import asyncio
from collections.abc import Sequence
from functools import partial

from proxy.exchange.exchange import Exchange
from proxy.images.describer import Describer
from proxy.images.pictures import Picture
from proxy.images.prompts import PLACEHOLDER, stand_in
from proxy.models.helper import Helper
from proxy.store.images import ImageNotes


class StandIns:
    def __init__(self, notes: ImageNotes, describer: Describer) -> None:
        self._notes, self._describer = notes, describer

    async def choose(
        self, exchange: Exchange, pictures: Sequence[Picture], replaced: Sequence[Picture], helper: Helper | None
    ) -> tuple[dict[str, str], dict[Picture, str]]:
        """The descriptions that there are of `pictures`, and a text for each of `replaced`.

        With a `helper`, it waits for the images of the last turn that has any.
        """
        owner, keys = exchange.scope.owner, list({picture.image.key for picture in pictures})
        names = {picture: f"sent {picture.item.fingerprint.hex()} {picture.image.key}" for picture in replaced}
        noted = await self._find(owner, [*keys, *names.values()])
        # A turn that is tried again is still the end of the prompt, so it may do better than its placeholder.
        undecided = [p for p in replaced if names[p] not in noted or (p.is_newest and noted[names[p]] == PLACEHOLDER)]
        latest = [p for p in undecided if p.is_newest or p.index == pictures[-1].index]
        if helper and (wanted := [picture for picture in latest if picture.image.key not in noted]):
            await self._describer.wait_for(exchange, helper, wanted)
            noted |= self._notes.in_memory(owner, keys)
        descriptions = {key: noted[key] for key in keys if key in noted}
        chosen = {names[p]: stand_in(noted[p.image.key]) if p.image.key in noted else PLACEHOLDER for p in undecided}
        if chosen:
            used = {p.image.key: noted[p.image.key] for p in undecided if p.image.key in noted}
            exchange.writes.append(partial(self._notes.put, exchange.scope, chosen | used))
        noted |= chosen
        return descriptions, {picture: noted[name] for picture, name in names.items()}

    async def _find(self, owner: str, names: Sequence[str]) -> dict[str, str]:
        noted = self._notes.in_memory(owner, names)
        return noted if noted.keys() >= set(names) else await asyncio.to_thread(self._notes.find, owner, names)
