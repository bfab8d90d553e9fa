"""Masks: choosing demos by them, and what can be wrong with them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from anarres_adapters.formats.robomimic.checks import Problem
from anarres_adapters.formats.robomimic.header import Header
from anarres_adapters.formats.robomimic.names import listed

_TRAINING = re.compile(r"(?<![a-z])train(ing)?(?![a-z])", re.IGNORECASE)
_HELD_OUT = re.compile(r"(?<![a-z])(val|valid|validation|test|eval)(?![a-z])", re.IGNORECASE)


def chosen(header: Header, asked: Sequence[str]) -> list[str]:
    """The demos in any of the masks, or all where none is asked for."""
    members = {name for mask in asked for name in header["masks"].get(mask, ())}
    return [name for name in header["demos"] if name in members or not asked]


def absent(header: Header, asked: Sequence[str]) -> Iterator[str]:
    masks = header["masks"]
    for name in asked:
        if name not in masks:
            yield f"there is no mask `{name}`; the dataset has {listed(list(masks), 12) or 'none'}"
        elif not chosen(header, [name]):
            yield f"the mask `{name}` lists none of the demos"


def unresolved(header: Header) -> Iterator[Problem]:
    demos = set(header["demos"])
    for name, members in header["masks"].items():
        counts = Counter(members)
        if missing := [member for member in counts if member not in demos]:
            yield Problem("masks_resolve", f"the mask `{name}` names {listed(missing)}, which the file lacks")
        if repeated := [member for member, count in counts.items() if count > 1]:
            yield Problem("masks_resolve", f"the mask `{name}` names {listed(repeated)} more than once")


def splits(header: Header) -> list[tuple[str, str]]:
    """Pairs such as `train` and `valid`, or `20_percent_train` and `20_percent_valid`.

    A mask with no counterpart of its own, such as `train_50`, pairs with the plain one.
    """
    training, held_out = (
        {name: word.sub("", name) for name in header["masks"] if word.search(name)}
        for word in (_TRAINING, _HELD_OUT)
    )
    # `train_val` is the two together.
    for name in training.keys() & held_out.keys():
        del training[name], held_out[name]
    pairs = []
    for name, stem in training.items():
        wanted = stem if stem in held_out.values() else ""
        pairs += [(name, other) for other, other_stem in held_out.items() if other_stem == wanted]
    return pairs


def leaks(header: Header, originals: Mapping[str, str]) -> Iterator[Problem]:
    """`originals` gives the first demo with the same trajectory, since a copy leaks as much."""
    for training, held_out in splits(header):
        members = set(header["masks"][training])
        by_original = {originals.get(name, name): name for name in header["masks"][training]}
        for name in dict.fromkeys(header["masks"][held_out]):
            if name in members:
                yield Problem("masks_disjoint", f"it is in both `{training}` and `{held_out}`", name)
            elif twin := by_original.get(originals.get(name, name)):
                yield Problem(
                    "masks_disjoint", f"it is in `{held_out}`, and equals {twin} in `{training}`", name
                )
