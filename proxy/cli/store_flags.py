"""The flags of `contextfold store`."""

from argparse import ArgumentParser, _SubParsersAction


def add_commands(commands: "_SubParsersAction[ArgumentParser]", shared: ArgumentParser) -> None:
    pass
