"""The flags of `contextfold check` and `contextfold explain`."""

from argparse import ArgumentParser, _SubParsersAction


def add_commands(commands: "_SubParsersAction[ArgumentParser]", shared: ArgumentParser) -> None:
    pass
