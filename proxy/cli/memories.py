"""`contextfold memories`. It works on the database, whether or not the proxy is running."""

import contextlib
import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path

from proxy.access.identity import Caller
from proxy.cli.existing import existing_store
from proxy.cli.failure import Failure
from proxy.cli.memories_users import Directory
from proxy.cli.options import settings_from
from proxy.errors import ProxyError
from proxy.memory import transfer
from proxy.memory.archive import read_records
from proxy.memory.library import Library
from proxy.memory.views import holders_view
from proxy.store.backends import UnusableDatabase
from proxy.store.database import Database
from proxy.store.memories import Entry, Origin
from proxy.vectors.service import Vectors
from proxy.wire.body import Json

Output = tuple[Json, Iterable[str]]  # for scripts, and for people


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    if (limit := getattr(arguments, "limit", None)) is not None and limit < 1:
        raise Failure("--limit must be at least 1.")
    # A command loads no model. The proxy embeds what is new.
    settings = settings.model_copy(update={"vectors": settings.vectors.model_copy(update={"enabled": False})})
    may_create = arguments.verb in ("add", "import")
    try:
        with contextlib.closing(Database(settings)) if may_create else existing_store(settings) as database:
            library = Library(settings, database, Vectors(settings, database, _ignore), _ignore)
            value, lines = _perform(library, Directory(settings, database), arguments)
    except (ProxyError, UnusableDatabase) as error:
        raise Failure(str(error)) from error
    except OSError as error:
        raise Failure(f"cannot use {error.filename or 'the file'}: {error.strerror}") from error
    print(json.dumps(value) if arguments.json else "\n".join(lines))


def _perform(library: Library, directory: Directory, arguments: Namespace) -> Output:
    if arguments.verb == "users":
        rows = [f"{each.memories:>8}  {each.tenant:<32}  {each.name}" for each in directory.holders]
        return holders_view(directory.holders), [f"memories  {'tenant':<32}  user", *rows]
    if arguments.verb == "move":
        return _move(library, directory, arguments)
    return _VERBS[arguments.verb](library, directory.named_user(arguments), arguments)


def _list(library: Library, caller: Caller, arguments: Namespace) -> Output:
    if arguments.verb == "search":
        found = library.search(caller, " ".join(arguments.query))
    else:
        found = library.page(caller, min(arguments.limit + 1, 2**31) if arguments.limit else None)
    shown = found[: arguments.limit]
    return library.views.listing(shown, has_more=len(found) > len(shown)), _lines(library, shown)


def _add(library: Library, caller: Caller, arguments: Namespace) -> Output:
    added = library.add(caller, " ".join(arguments.content), Origin.COMMAND, arguments.standing)
    return library.views.memory(added), _lines(library, [added])


def _edit(library: Library, caller: Caller, arguments: Namespace) -> Output:
    content = " ".join(arguments.content) if arguments.content else None
    edited = library.edit(caller, arguments.id, content, Origin.COMMAND, arguments.standing)
    return library.views.memory(edited), _lines(library, [edited])


def _history(library: Library, caller: Caller, arguments: Namespace) -> Output:
    wordings, originals = library.history(caller, arguments.id)
    lines = [f"{library.clock.minute(updated)}  {source:<7}  {content}" for content, source, updated, _ in wordings]
    lines += ["It summarises:", *_lines(library, originals)] if originals else []
    return library.views.history(wordings, originals), lines


def _restore(library: Library, caller: Caller, arguments: Namespace) -> Output:
    originals = library.restore(caller, arguments.id)
    return library.views.listing(originals), _lines(library, originals)


def _delete(library: Library, caller: Caller, arguments: Namespace) -> Output:
    count = 1
    if arguments.all:
        count = library.clear(caller)
    else:
        library.delete(caller, arguments.id)
    return {"object": "memory.deleted", "deleted": True, "count": count}, [f"Deleted {count} of {caller.user}'s."]


def _export(library: Library, caller: Caller, arguments: Namespace) -> Output:
    value = transfer.exported(library, caller)
    if arguments.file in (None, "-"):
        # ASCII, which survives any shell's redirection.
        return value, [json.dumps(value)]
    with open(arguments.file, "x", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(json.dumps(value, ensure_ascii=False, indent=1) + "\n")
    return {"exported": len(value["data"])}, [f"Exported {len(value['data'])} to {arguments.file}."]


def _import(library: Library, caller: Caller, arguments: Namespace) -> Output:
    data = sys.stdin.buffer.read() if arguments.file == "-" else Path(arguments.file).read_bytes()
    try:
        records = read_records(data)
    except ProxyError as error:
        raise Failure(f"nothing was imported from {arguments.file}: {error.message}") from error
    done = transfer.import_records(library, caller, records)
    summary = f"Added {done.added} for {caller.user}. Already there: {done.known}. Left out: {len(done.refused)}."
    return done._asdict(), [summary, *done.refused]


def _move(library: Library, directory: Directory, arguments: Namespace) -> Output:
    named, is_one_user = directory.identities.named, arguments.user is not None or arguments.to_user
    if is_one_user or (tenant := directory.tenant(arguments.key, arguments.tenant)) is None:
        callers = [directory.named_user(arguments)]
    else:
        callers = [named(tenant, each.name) for each in directory.holders if each.tenant == tenant]
    to_tenant, to_user = directory.tenant(arguments.to_key, arguments.to_tenant), (arguments.to_user or "").strip()
    moves = [(old, named(to_tenant or old.tenant, to_user or old.user)) for old in callers]
    if any(old.owner == new.owner for old, new in moves):
        raise Failure("they are there already. Give another --to-key, --to-tenant or --to-user.")
    holding = {each.owner for each in directory.holders if each.memories}
    if not (moves := [(old, new) for old, new in moves if old.owner in holding]):
        raise Failure("there are no memories to move. `contextfold memories users` lists who has some.")
    moved = sum(transfer.move(library, old, new) for old, new in moves)
    return {"moved": moved, "users": len(moves)}, [f"Moved {moved} of {', '.join(str(o.user) for o, _ in moves)}."]


def _lines(library: Library, entries: list[Entry]) -> Iterable[str]:
    if not entries:
        yield "No memories."
    for entry in entries:
        standing = " (standing)" if entry.standing else ""
        yield f"{entry.id}  {library.clock.minute(entry.updated)}  {entry.source:<7}  {entry.content}{standing}"


def _ignore(_: object) -> None:
    pass


_VERBS: dict[str, Callable[[Library, Caller, Namespace], Output]] = {
    "list": _list,
    "search": _list,
    "add": _add,
    "edit": _edit,
    "history": _history,
    "restore": _restore,
    "delete": _delete,
    "export": _export,
    "import": _import,
}
