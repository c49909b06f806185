"""The flags of `contextfold store`."""

from argparse import ArgumentParser, _SubParsersAction
from pathlib import Path


def add_commands(commands: "_SubParsersAction[ArgumentParser]", shared: ArgumentParser) -> None:
    store = commands.add_parser("store", help="see, back up, copy or delete what is stored")
    actions = store.add_subparsers(dest="action", required=True, title="actions", metavar="ACTION")

    status = actions.add_parser("status", parents=[shared], help="check the database, and count its rows")
    status.add_argument("--json", action="store_true", help="print JSON")

    backup = actions.add_parser("backup", parents=[shared], help="write everything to a new SQLite file, while serving")
    backup.add_argument("file", type=Path, metavar="FILE")

    copy = actions.add_parser("copy", parents=[shared], help="copy a SQLite store into the PostgreSQL of storage.url")
    copy.add_argument("file", type=Path, nargs="?", metavar="FILE", help="a backup (default: the file in --data-dir)")

    forget = actions.add_parser("forget", parents=[shared], help="delete all about one user or conversation")
    what = forget.add_mutually_exclusive_group(required=True)
    what.add_argument("--user", dest="user_name", metavar="NAME", help='as in X-Context-User; "me" with --single-user')
    what.add_argument("--owner", metavar="ID", help="a user's id in the usage API")
    what.add_argument("--conversation", metavar="ID", help="as in the X-Context-Conversation header of a reply")
    whose = forget.add_mutually_exclusive_group()
    whose.add_argument("--tenant", metavar="NAME", help="the name of the user's client key")
    whose.add_argument("--key", metavar="KEY", help="the API key that the user's chats send (default: none)")
