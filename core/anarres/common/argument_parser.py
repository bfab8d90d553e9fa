"""An argument parser that refuses a second value where argparse would drop the first."""

import argparse
from typing import Any

_GIVEN = "_options_given"


class _StoreOnce(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        # Kept on the namespace, since one parser may serve several threads.
        given = vars(namespace).setdefault(_GIVEN, {})
        if (first := given.setdefault(self.dest, values)) != values:
            raise argparse.ArgumentError(
                self, f"takes one value, and was given `{first}` and `{values}`. Leave one out."
            )
        setattr(namespace, self.dest, values)


class ArgumentParser(argparse.ArgumentParser):
    """Values that the namespace held before parsing, such as those of the settings, can still be replaced."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name in (None, "store_once"):  # an explicit "store" keeps the last value
            self.register("action", name, _StoreOnce)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        namespace, unknown = super().parse_known_args(args, namespace)
        vars(namespace).pop(_GIVEN, None)
        return namespace, unknown
