"""The arguments that qualifying and probing a dataset share."""

import argparse

from anarres_adapters.api.options import (
    Option,
)
from anarres_adapters.common.modules import is_module_name


def options(mask_help: str, key_help: str) -> tuple[Option, ...]:
    return (
        Option("--mask", mask_help, metavar="NAME", repeats=True),
        Option("--obs-key", key_help, metavar="KEY", repeats=True),
        Option(
            "--import",
            "a module that registers the dataset's environment with robosuite",
            _module,
            metavar="MODULE",
            repeats=True,
            forwarded=True,
        ),
    )


def _module(word: str) -> str:
    if not is_module_name(word):
        raise argparse.ArgumentTypeError(f"must be a module's name, such as envs.lift, not {word}")
    return word
