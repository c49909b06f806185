"""The flags of `contextfold memories`."""

from argparse import ArgumentParser, BooleanOptionalAction, RawDescriptionHelpFormatter, _SubParsersAction

_EXAMPLES = """\
examples:
  contextfold memories users
  contextfold memories add --user ann --key - "I live in Lisbon."
  contextfold memories search --user ann lisbon
  contextfold memories move --user ann --to-key -"""


def add_user_flags(parser: ArgumentParser) -> None:
    """`Directory.named_user` reads them."""
    parser.add_argument("--user", metavar="NAME", help="whose (default: the only user, or the one of --single-user)")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--key", help='the API key that their client sends: "-" asks for it, "" means none')
    which.add_argument("--tenant", metavar="NAME", help="a client key's name, or a tenant from `memories users`")


def add_commands(commands: _SubParsersAction[ArgumentParser], shared: ArgumentParser) -> None:
    about = "see and change what is remembered about a user"
    top = commands.add_parser("memories", help=about, epilog=_EXAMPLES, formatter_class=RawDescriptionHelpFormatter)
    verbs = top.add_subparsers(dest="verb", required=True, title="commands", metavar="COMMAND")

    def verb(name: str, summary: str) -> ArgumentParser:
        parser = verbs.add_parser(name, parents=[shared], help=summary, description=summary)
        parser.add_argument("--json", action="store_true", help="print JSON")
        if name != "users":
            add_user_flags(parser)
        return parser

    verb("users", "list the users who have memories")
    listing = verb("list", "list memories, newest first")
    listing.add_argument("--limit", type=int, metavar="N", help="default: all")
    search = verb("search", "search by words, best first")
    search.add_argument("query", nargs="+")
    search.add_argument("--limit", type=int, metavar="N", default=20, help="default: 20")
    add, edit = verb("add", "add a memory"), verb("edit", "change a memory, keeping the old wording as history")
    add.add_argument("content", nargs="+")
    edit.add_argument("id")
    edit.add_argument("content", nargs="*")
    for parser in (add, edit):
        parser.add_argument("--standing", action=BooleanOptionalAction, help="whether it goes into every chat")
    verb("history", "show a memory's earlier wordings, and a summary's originals").add_argument("id")
    verb("restore", "replace a summary by its originals").add_argument("id")
    which = verb("delete", "delete one memory, or all of a user's").add_mutually_exclusive_group(required=True)
    which.add_argument("id", nargs="?")
    which.add_argument("--all", action="store_true")
    verb("export", "write all as JSON, with history").add_argument(
        "file", nargs="?", help="a new file (default: standard output)"
    )
    verb("import", "read an export, or Open WebUI's list").add_argument("file", help='"-" is standard input')
    move = verb("move", "move memories to another key or name; without --user, those of all the tenant's users")
    where = move.add_mutually_exclusive_group()
    where.add_argument("--to-key", metavar="KEY", help='the new API key: "-" asks for it')
    where.add_argument("--to-tenant", metavar="NAME", help="the new client key's name")
    move.add_argument("--to-user", metavar="NAME", help="the new name")
