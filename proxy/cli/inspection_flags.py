"""The flags of `contextfold check` and `contextfold explain`."""

from argparse import ArgumentParser, _SubParsersAction

_CHECK = """Plants a date, a code and a rule, buries them under several windows of text, and asks your model.
Exits with 1 if one did not reach the model, 2 if the check could not run, and 3 if the model answered wrongly."""
_EXPLAIN = """Shows where a saved request's tokens go, and what would be kept, summarised and recalled, and why.
It uses no network."""


def add_commands(commands: _SubParsersAction[ArgumentParser], shared: ArgumentParser) -> None:
    check = commands.add_parser("check", parents=[shared], help="test folding on your own model", description=_CHECK)
    check.add_argument("--upstream", metavar="URL", help="the provider's base URL")
    check.add_argument("--model", metavar="NAME", help="default: the upstream's only model")
    check.add_argument("--window", metavar="N", help="the context window in tokens; a smaller one costs less")
    check.add_argument("--key-env", metavar="NAME", help="the variable that holds your API key, such as OPENAI_API_KEY")
    check.add_argument("--yes", action="store_true", help="do not ask before a costly check")

    explain = commands.add_parser(
        "explain", parents=[shared], help="show what a request would become", description=_EXPLAIN
    )
    explain.add_argument(
        "file", metavar="FILE", help="a request body or a list of messages in JSON; - is standard input"
    )
    explain.add_argument("--window", metavar="N", help="the context window in tokens (default: from the settings)")
    explain.add_argument("--upstream", metavar="URL", help="a hosted provider, whose windows are in the catalog")
    explain.add_argument("--model", metavar="NAME", help="in place of the request's own")
    explain.add_argument("--json", action="store_true", help="print JSON, with every message and the digest's text")
