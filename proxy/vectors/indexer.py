"""Gets texts their vectors and stores them, at once or in the background."""

import logging
import threading
from collections.abc import Callable, Sequence

from proxy.access.identity import Caller
from proxy.exchange.activity import Activity, Note
from proxy.settings.vectors import VectorSettings
from proxy.store.database import Database
from proxy.store.scope import Scope
from proxy.store.vectors import Vector, VectorStore, digest
from proxy.vectors.backlog import Backlog, Work
from proxy.vectors.embedder import Computed, Embedder
from proxy.vectors.language import is_foreign

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.5


class Indexer:
    def __init__(self, settings: VectorSettings, database: Database, note: Note, give_way: Callable[[], None]) -> None:
        self.embedder = Embedder(settings, self._adopt)
        self.store = VectorStore(database, self.embedder.identity, settings.cache_mb << 20)
        self.backlog = Backlog(settings.queue_mb << 20)
        self.version = 0
        self._note, self._give_way = note, give_way
        # Held to store vectors and to delete them, so that nothing deleted is written back.
        self.writing = threading.Lock()
        self._thread = threading.Thread(target=self._work_off_backlog, name="embedding", daemon=True)
        self._thread.start()

    def texts(self, caller: Caller, scope: Scope, texts: Sequence[str]) -> dict[str, Vector]:
        work, size = Work(caller, scope, dict.fromkeys(texts)), self.embedder.backend.batch_size
        found: dict[str, Vector] = {}
        with self.backlog.running(work):
            listed = [text for text in work.texts if text.strip()]
            for start in range(0, len(listed), size):
                found |= self._index(work, listed[start : start + size], self.embedder.texts)[0]
        return found

    def image(self, caller: Caller, scope: Scope, key: str, data_url: str) -> Vector | None:
        work = Work(caller, scope, {key: None})
        with self.backlog.running(work):
            return self._index(work, [key], lambda _: self.embedder.image(data_url))[0].get(key)

    def close(self) -> None:
        self.backlog.close()
        self.embedder.close()
        self._thread.join(_PAUSE_SECONDS)

    def _work_off_backlog(self) -> None:
        while batch := self.backlog.take(self.embedder.backend.batch_size):
            self._give_way()
            try:
                is_finished = self._index_batch(batch)
            except Exception:
                log.exception("Embedding failed.")
                is_finished = True
            self.backlog.done(batch, is_finished=is_finished)
            if not is_finished:
                self.backlog.pause(_PAUSE_SECONDS)

    def _index_batch(self, batch: Work) -> bool:
        if self.embedder.is_multilingual is None and not self.embedder.standby.wait():
            return False
        texts = [text for text in batch.texts if text.strip()]
        texts = [text for text in texts if self.embedder.is_multilingual or not is_foreign(text)]
        return not texts or self._index(batch, texts, self.embedder.texts)[1]

    def _index(
        self, work: Work, texts: Sequence[str], compute: Callable[[list[str]], Computed | None]
    ) -> tuple[dict[str, Vector], bool]:
        """The vectors that there are, and whether the model was there for the others."""
        digests = {text: digest(text) for text in texts if text in work.texts}
        if not (self.embedder.is_checked or self.embedder.standby.wait()):
            return {}, False
        found = self.store.read(work.scope.owner, digests.values())
        stored = self.store.stored_in(work.scope, found)
        missing = [text for text, key in digests.items() if key not in found]
        computed = compute(missing) if missing else Computed([])
        if missing:
            self._count(work, computed)
        made = zip(missing, computed.vectors if computed else (), strict=False)
        new = {digests[text]: vector for text, vector in made if vector is not None}
        new |= {key: vector for key, vector in found.items() if key not in stored}
        with self.writing:
            kept = {key for text, key in digests.items() if text in work.texts}
            found |= self.store.write(work.scope, {key: new[key] for key in new.keys() & kept}, work.asked_at)
            self.version += bool(new)
        return {text: found[key] for text, key in digests.items() if key in found}, computed is not None

    def _count(self, work: Work, computed: Computed | None) -> None:
        if not computed or not work.texts:
            return
        caller, conversation = work.caller, work.scope.conversation
        refused = sum(vector is None for vector in computed.vectors)
        if written := len(computed.vectors) - refused:
            self._note(Activity(caller, conversation, "embedding", "written", count=written))
        if refused:
            self._note(Activity(caller, conversation, "embedding", "discarded", "refused", refused))
        if computed.billed_tokens:
            self._note(Activity(caller, conversation, "call", "embedding", input_tokens=computed.billed_tokens))

    def _adopt(self, fingerprint: Vector) -> None:
        if self.store.adopt(fingerprint):
            log.warning("%s is not the model that it was, so its old vectors are deleted.", self.embedder.backend.name)
