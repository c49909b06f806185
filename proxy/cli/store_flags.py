"""The flags of `contextfold store`."""

from argparse import ArgumentParser, _SubParsersAction
from pathlib import Path

from proxy.cli.memories_flags import add_user_flags


def add_commands(commands: _SubParsersAction[ArgumentParser], shared: ArgumentParser) -> None:
    store = commands.add_parser("store", help="see, back up, copy or delete what is stored")
    actions = store.add_subparsers(dest="action", required=True, title="actions", metavar="ACTION")

    status = actions.add_parser("status", parents=[shared], help="check the database, and count its rows")
    status.add_argument("--json", action="store_true", help="print JSON")

    backup = actions.add_parser("backup", parents=[shared], help="write everything to a new SQLite file, while serving")
    backup.add_argument("file", type=Path, metavar="FILE")

    copy = actions.add_parser("copy", parents=[shared], help="copy a SQLite store into the PostgreSQL of storage.url")
    copy.add_argument("file", type=Path, nargs="?", metavar="FILE", help="a backup (default: the file in --data-dir)")

    forget = actions.add_parser("forget", parents=[shared], help="delete all about one user or conversation")
    add_user_flags(forget)
    forget.add_argument("--owner", metavar="ID", help="or: a user's id in the usage API")
    forget.add_argument("--conversation", metavar="ID", help="or: the X-Context-Conversation header of a reply")
