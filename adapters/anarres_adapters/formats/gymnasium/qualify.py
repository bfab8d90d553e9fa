"""Qualifying a Gymnasium source: every id is a variant."""

from functools import partial

from anarres_adapters.api.protocol import Source
from anarres_adapters.formats.gymnasium import registry
from anarres_adapters.rollout.variants import Variant


def open_variants(source: Source) -> dict[str, Variant]:
    imports = ", ".join(filter(None, ["import gymnasium", source["module"]]))
    return {
        name: Variant(partial(registry.make_single, name), imports, f"{registry.maker_name(name)}({name!r}")
        for name in registry.load(source)
    }
