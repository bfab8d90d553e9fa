"""Drift in the parameters of `make` or `load`, declared or read from the signature."""

from collections.abc import Collection, Iterator
from typing import Any

from anarres_adapters.api.drift import Change, Rule
from anarres_adapters.drift.values import (
    EXTENDED,
    arrow,
    details,
    differing_keys,
    is_extension,
    listed,
    lost_and_gained,
    missing_from,
    same,
    show,
    unknown_changes,
)

REMOVED = Rule("param-removed", "breaking", "a parameter is gone")
REQUIRED = Rule("param-required", "breaking", "a parameter is newly required")
DEFAULT = Rule("param-default", "breaking", "a parameter's default changed")
NARROWED = Rule(
    "param-narrowed", "breaking", "a type changed, a choice is gone, or undeclared parameters are now refused"
)
ADDED = Rule("param-added", "compatible", "an optional parameter is new")
WIDENED = Rule("param-widened", "compatible", "a parameter takes more values than before, or became optional")
DESCRIBED = Rule(
    "param-described",
    "compatible",
    "only descriptions, groups, order or tier changed, or a type was spelled out",
)

_FIELDS = ("name", "type", "required", "default", "choices", "description", "group", "dim", "unit")
_KNOWN = (*_FIELDS, "annotated", "declared")

Param = dict[str, Any]


def subject_of(name: str) -> str:
    return f"parameter `{name}`"


def by_name(params: dict[str, Any]) -> dict[str, Param]:
    declared = (params.get("param_spec") or {}).get("params") or []
    return {
        param["name"]: param | {"declared": is_declared}
        for is_declared, tier in ((True, declared), (False, params.get("signature_tier") or []))
        for param in tier
    }


def with_observation_renamed(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """`old`, its first parameter named as in `new`: a function is handed its observation by position."""
    match old.get("signature_tier"), new.get("signature_tier"):
        case [{"required": True} as first, *rest], [{"name": name}, *_] if name not in by_name(old):
            return old | {"signature_tier": [first | {"name": name}, *rest]}
    return old


def compare_params(old: dict[str, Any], new: dict[str, Any], discriminants: Collection[str]) -> list[Change]:
    """The choices of `discriminants` are left to the rules for branches."""
    before, after = by_name(old), by_name(new)
    changes = [REMOVED.change(subject_of(name), "removed") for name in before if name not in after]
    for name, param in after.items():
        subject = subject_of(name)
        if name in before:
            changes += _compare_param(subject, before[name], param, name in discriminants)
        elif param.get("required"):
            changes.append(REQUIRED.change(subject, "added, and required"))
        else:
            changes.append(ADDED.change(subject, f"added, with the default {show(param.get('default'))}"))
    specs = [params.get("param_spec") or {} for params in (old, new)]
    was, now = (spec.get("extra") or "passthrough" for spec in specs)
    if was != now:
        rule = WIDENED if now == "passthrough" else NARROWED
        changes.append(rule.change("undeclared parameters", f"{was} → {now}"))
    changes += unknown_changes("params", old, new, ("param_spec", "signature_tier"))
    changes += unknown_changes("param_spec", specs[0], specs[1], ("params", "extra"))
    if not changes and list(before) != list(after):
        changes.append(DESCRIBED.change("order of parameters", arrow(list(before), list(after))))
    return changes


def _compare_param(subject: str, old: Param, new: Param, is_discriminant: bool) -> list[Change]:
    # An unannotated parameter's type is that of its default, so one edit can change both.
    found = list(_default(old, new))
    is_declared = old["declared"] or new["declared"]
    # Undeclared, its choices are its annotation's values, and say better what became of its type.
    is_listed = not is_declared and bool(old.get("choices") and new.get("choices"))
    if not is_listed and all(rule is WIDENED for rule, _ in found):
        found += _type(old, new)
    if is_listed or (is_declared and not is_discriminant):
        found += _choices(old.get("choices"), new.get("choices"))
    for key in differing_keys(old, new):
        if key in ("description", "group"):
            found.append((DESCRIBED, f"{key} {arrow(old.get(key), new.get(key))}"))
        elif key == "declared" and not found:
            found.append((DESCRIBED, "now declared" if new[key] else "no longer declared"))
    changes = [rule.change(subject, what) for rule, what in found]
    return [*changes, *unknown_changes(subject, old, new, _KNOWN)]


def _default(old: Param, new: Param) -> Iterator[tuple[Rule, str]]:
    if new.get("required") and not old.get("required"):
        yield REQUIRED, "now required"
    elif old.get("required") and not new.get("required"):
        yield WIDENED, f"now optional, with the default {show(new.get('default'))}"
    elif not same(old.get("default"), new.get("default")):
        rule = EXTENDED if is_extension(old.get("default"), new.get("default")) else DEFAULT
        yield rule, f"default {details(old.get('default'), new.get('default'))}"


def _type(old: Param, new: Param) -> Iterator[tuple[Rule, str]]:
    if old.get("type") != new.get("type"):
        from anarres.gate.drift.annotations import admits, alternatives

        was, now = (alternatives(param.get("type") or "") for param in (old, new))
        names = ("unannotated" if it.get("annotated") is False else it.get("type") for it in (old, new))
        what = "type {} → {}".format(*names)
        if _is_unannotated(old, now) or _is_unannotated(new, was):
            yield DESCRIBED, what
        elif was != now:
            is_spelled_out = was == {name if name in was else name.partition("[")[0] for name in now}
            yield DESCRIBED if is_spelled_out else WIDENED if admits(now, was) else NARROWED, what
    elif old.get("dim") != new.get("dim"):
        yield NARROWED, f"length {arrow(old.get('dim'), new.get('dim'))}"
    if bool(old.get("unit")) != bool(new.get("unit")):
        yield (NARROWED, "must now have norm 1") if new.get("unit") else (WIDENED, "may now have any norm")


def _is_unannotated(param: Param, other: Collection[str]) -> bool:
    """An envelope says `str` where it knows no type, which a snapshot notes, or a default may show."""
    if param.get("annotated") is False:
        return True
    default = param.get("default")
    is_none = default is None and not param.get("required") and "None" in other
    return (
        param.get("type") == "str"
        and not param["declared"]
        and (is_none or isinstance(default, (list, dict)))
    )


def _choices(old: list[Any] | None, new: list[Any] | None) -> Iterator[tuple[Rule, str]]:
    if same(old, new):
        return
    if new is None:
        yield WIDENED, "no longer limited to its choices"
    elif old is None:
        yield NARROWED, f"now limited to {listed(new, show)}"
    else:
        moves = lost_and_gained(old, new)
        rule = NARROWED if missing_from(old, new) else WIDENED if moves else DESCRIBED
        yield rule, f"choices {moves or 'reordered'}"
