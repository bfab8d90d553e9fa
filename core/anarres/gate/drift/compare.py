"""All that differs between two snapshots."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import TYPE_CHECKING, Any

from anarres.gate.drift import badges, contracts, entries, fields, params, spaces, stand_ins, variants
from anarres.gate.drift.causes import by_cause
from anarres.gate.drift.values import UNKNOWN
from anarres.gate.finding import Change

if TYPE_CHECKING:
    from anarres.gate.snapshot import Snapshot

RULES = (
    *contracts.RULES,
    *params.RULES,
    *variants.RULES,
    *fields.RULES,
    *entries.RULES,
    *badges.RULES,
    *stand_ins.RULES,
    UNKNOWN,
)

_SPACE_RULES = {rule.name for rule in spaces.BY_KEY.values()}
_COMING_AND_GOING = {rule.name for module in (variants, contracts) for rule in (module.ADDED, module.REMOVED)}
_BRANCH_ADVICE = "If others use it, offer the change as a new branch or variant and leave this one as it was."


def compare(old: "Snapshot", new: "Snapshot", adapter: str | None = None) -> list[Change]:
    """A change for each cause, the gravest first. `adapter` chooses the entries' rules and the advice."""
    parts, hidden = stand_ins.respelled(list(old), list(new))
    old = type(old)(*parts)
    before, after = old.envelope, new.envelope
    if before["kind"] != after["kind"]:
        return [fields.KIND.change(f"kind: {before['kind']} → {after['kind']}.")]
    pairing = contracts.pair(before, after)
    if pairing.renamed:
        old = old._replace(entries={pairing.renamed.get(name, name): e for name, e in old.entries.items()})

    changes = [*variants.compare_variants(before, after), *contracts.compare_branches(before, after, pairing)]
    accounted = {name for change in changes if change.rule in _COMING_AND_GOING for name in change.entries}
    changes += entries.compare_entries(old.entries, new.entries, adapter, accounted)
    changes += list(_contract_changes(pairing, old, new, changes))
    changes = _without_resized_traces(changes)
    changes = _with_params(before, after, changes)
    changes += [*fields.compare_fields(before, after), *hidden]

    is_gymnasium = adapter == "gymnasium" or (adapter is None and pairing.by_id)
    finished = []
    for change in by_cause(changes):
        sentences = [change.message.removesuffix(".") + "."]
        if change.severity in ("breaking", "behavior") and change.entries:
            sentences += _upgrades(change.entries, old.entries, new.entries)
            sentences += _advice(change, "gymnasium" if is_gymnasium else adapter, pairing.new)
        finished.append(change._replace(message=" ".join(sentences)))
    return finished


def _without_resized_traces(said: list[Change]) -> list[Change]:
    """A vector environment of another size gives other observations as a matter of course."""
    resized = {change.entries for change in said if change.rule == contracts.NUM_ENVS.name}
    return [it for it in said if not (it.rule.startswith("trace-") and it.entries in resized)]


def _with_params(old: dict[str, Any], new: dict[str, Any], said: list[Change]) -> list[Change]:
    """A discriminant's choices are its branches and its default the default branch: each is said once."""
    was, now = (set(contracts.table_of(side).get("discriminants", ())) for side in (old, new))
    has_branched = any(change.rule in (contracts.ADDED.name, contracts.REMOVED.name) for change in said)
    before, after = old.get("params") or {}, new.get("params") or {}
    if old["kind"] == "model" and not (old.get("corners") or new.get("corners")):
        before = params.with_observation_renamed(before, after)
    found = params.compare_params(before, after, was & now if has_branched else ())
    subjects = tuple(f"parameter `{name}`" for name in was)
    if any(change.rule == params.DEFAULT.name and change.message.startswith(subjects) for change in found):
        said = [change for change in said if change.rule != contracts.DEFAULT_MOVED.name]
    return [*said, *found]


def _contract_changes(
    pairing: contracts.Pairing, old: "Snapshot", new: "Snapshot", said: list[Change]
) -> Iterator[Change]:
    """What the envelope shows of each branch or id, unless its lock entry has shown it better."""
    covered: dict[str, set[str]] = defaultdict(set)
    for change in said:
        if change.rule in _SPACE_RULES:
            for name in change.entries:
                covered[name].add(change.rule)
    compared: dict[tuple[int, int], list[Change]] = {}  # ids without branches all share one contract
    for name, contract in pairing.new.items():
        former = pairing.old.get(name)
        is_locked = name in old.entries and name in new.entries
        if former is None or (former == contract and is_locked):
            continue
        if is_locked and old.entries[name].get("schemas") != new.entries[name].get("schemas"):
            continue  # an OpenEnv package's spaces follow from its schemas, whose own rules have spoken
        if pairing.by_id and not is_locked and (old.entries or new.entries):
            continue  # it was not built on one side, where the envelope shows another id's spaces
        key = id(former), id(contract)
        if key not in compared:
            compared[key] = list(contracts.compare_contract(former, contract))
        for change in compared[key]:
            is_badge = change.message.startswith("spaces: ")
            is_moot = is_badge and is_locked and (name in covered or change.severity == "info")
            if not is_moot and change.rule not in covered.get(name, ()):
                yield change._replace(entries=(name,))


def _upgrades(names: tuple[str, ...], old: entries.Entries, new: entries.Entries) -> list[str]:
    """The versions that changed beneath the entries, which may be the cause."""
    moved: dict[str, str] = {}
    for name in names:
        was, now = (_packages(side.get(name, {})) for side in (old, new))
        if was != now:
            moved |= {
                key: f"{key} {was[key]} → {now[key]}" for key in was if now.get(key, was[key]) != was[key]
            }
    return [f"Packages changed: {', '.join(moved[key] for key in sorted(moved))}."] if moved else []


def _packages(entry: dict[str, Any]) -> dict[str, Any]:
    packages = entry.get("packages")
    return packages if isinstance(packages, dict) else {}


def _advice(change: Change, adapter: str | None, taken: Container[str]) -> list[str]:
    if change.rule in _COMING_AND_GOING or change.rule == entries.REMOVED.name:
        return ["If others still use what was removed, put it back."]
    if change.rule in ("trace-unrepeatable", "trace-incomparable", "trace-removed"):
        return []  # no new version mends these
    if adapter == "gymnasium":
        from anarres.gate.drift.gymnasium import next_version

        return [next_version(change.entries, taken)]
    return [_BRANCH_ADVICE] if adapter == "rlmesh" else []
