"""Finding the drift rules that the docs must list."""

from anarres_adapters.api.drift import Rule
from anarres_adapters.drift import values


def rules_in(module):
    """Those that the module defines, in order."""
    shared = (values.UNKNOWN, values.EXTENDED)
    rules = [each for each in vars(module).values() if isinstance(each, Rule) and each not in shared]
    assert rules
    return rules
