"""Background work shares the interpreter with requests, so it waits for a moment when none is being prepared."""

import asyncio
import time

# A tool loop's next step follows its reply at once. The lull comes when that step is with the model.
_QUIET_SECONDS = 0.05
_LONGEST_WAIT_SECONDS = 2.0
_POLL_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.25


class Lull:
    """It is entered, on the event loop, while a request is prepared."""

    def __init__(self) -> None:
        self._preparing, self._last_busy = 0, 0.0

    def __enter__(self) -> None:
        self._preparing += 1

    def __exit__(self, *_: object) -> None:
        self._preparing, self._last_busy = self._preparing - 1, time.monotonic()

    def give_way(self) -> None:
        """For a thread that works off a queue, and so cannot wait for a quiet spell before each batch."""
        deadline = time.monotonic() + _LONGEST_PAUSE_SECONDS
        while self._preparing and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    async def wait(self) -> None:
        """A proxy that is never quiet still gets its background work done."""
        for _ in range(round(_LONGEST_WAIT_SECONDS / _QUIET_SECONDS)):
            await asyncio.sleep(_QUIET_SECONDS)
            if not self._preparing and time.monotonic() - self._last_busy >= _QUIET_SECONDS:
                return
