"""The flags of `contextfold memories`."""

from argparse import ArgumentParser, _SubParsersAction


def add_commands(commands: "_SubParsersAction[ArgumentParser]", shared: ArgumentParser) -> None:
    pass
