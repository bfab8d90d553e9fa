"""The arguments that qualifying and probing a dataset share."""

import argparse

from anarres_adapters.common.modules import is_module_name


def add_arguments(parser: argparse.ArgumentParser, mask_help: str, key_help: str) -> None:
    parser.add_argument(
        "--mask", action="append", default=[], metavar="NAME", help=f"{mask_help}; may be repeated"
    )
    parser.add_argument(
        "--obs-key", action="append", default=[], metavar="KEY", help=f"{key_help}; may be repeated"
    )
    parser.add_argument(
        "--import",
        type=_module,
        action="append",
        default=[],
        metavar="MODULE",
        help="a module that registers the dataset's environment with robosuite; may be repeated",
    )


def _module(word: str) -> str:
    if not is_module_name(word):
        raise argparse.ArgumentTypeError(f"must be a module's name, such as envs.lift, not {word}")
    return word
