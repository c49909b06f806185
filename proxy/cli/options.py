"""Turns a command's flags into settings."""

from argparse import Namespace

from proxy.cli.failure import Failure
from proxy.settings.loading import BadSettings, load_settings
from proxy.settings.schema import Settings


def settings_from(arguments: Namespace) -> Settings:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    try:
        return load_settings({name: given[name] for name in given if name in Settings.model_fields}, arguments.config)
    except BadSettings as error:
        raise Failure(str(error)) from error
