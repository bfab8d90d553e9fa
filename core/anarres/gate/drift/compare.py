"""Compare two snapshots."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import Any

from anarres.gate.drift import badges, contracts, fields, params, stand_ins, variants
from anarres.gate.drift.causes import by_cause
from anarres.gate.drift.entries import compare_entries
from anarres.gate.snapshot import Snapshot
from anarres_adapters.api.drift import ENTRY_ADDED, ENTRY_REMOVED, Change, DriftRules
from anarres_adapters.api.lock import Entries, Entry
from anarres_adapters.drift import env, spaces, traces
from anarres_adapters.drift.values import UNKNOWN

RULES = (
    *contracts.RULES,
    *params.RULES,
    *variants.RULES,
    *fields.RULES,
    ENTRY_REMOVED,
    ENTRY_ADDED,
    *badges.RULES,
    *stand_ins.RULES,
    UNKNOWN,
)

_SPACE_RULES = {rule.name for rule in spaces.BY_KEY.values()}
_TRACE_RULES = {rule.name for rule in traces.RULES}
_ADDED_OR_REMOVED = {rule.name for module in (variants, contracts) for rule in (module.ADDED, module.REMOVED)}
_NO_VERSION_HELPS = {rule.name for rule in (traces.UNREPEATABLE, traces.INCOMPARABLE, traces.REMOVED)}


def compare(old: Snapshot, new: Snapshot, rules: DriftRules | None = None) -> list[Change]:
    """A change for each cause, the most severe first. `rules` is None for envelopes of no known format."""
    parts, hidden = stand_ins.respelled(list(old), list(new))
    old = Snapshot(*parts)
    before, after = old.envelope, new.envelope
    if before["kind"] != after["kind"]:
        return [fields.KIND.change("kind", f"{before['kind']} → {after['kind']}.")]
    pairing = contracts.pair(before, after)
    rules = rules or env.DRIFT._replace(advice=env.next_version if pairing.by_id else None)
    if pairing.renamed:
        old = old._replace(entries={pairing.renamed.get(name, name): e for name, e in old.entries.items()})

    changes = [*variants.compare_variants(before, after), *contracts.compare_branches(before, after, pairing)]
    reported = {name for change in changes if change.rule in _ADDED_OR_REMOVED for name in change.entries}
    changes += compare_entries(old.entries, new.entries, rules, reported)
    changes += list(_contract_changes(pairing, old, new, rules, changes))
    changes = _without_resized_traces(changes)
    changes = _with_params(before, after, changes)
    changes += [*fields.compare_fields(before, after), *hidden]

    finished = []
    for change in by_cause(changes):
        sentences = [change.message.removesuffix(".") + "."]
        if change.severity in ("breaking", "behavior") and change.entries:
            sentences += _upgrades(change.entries, old.entries, new.entries)
            sentences += _advice(change, rules, pairing.new)
        finished.append(change._replace(message=" ".join(sentences)))
    return finished


def _without_resized_traces(changes: list[Change]) -> list[Change]:
    """A vector environment of another size gives other observations as a matter of course."""
    resized = {change.entries for change in changes if change.rule == contracts.NUM_ENVS.name}
    return [it for it in changes if not (it.rule in _TRACE_RULES and it.entries in resized)]


def _with_params(old: dict[str, Any], new: dict[str, Any], changes: list[Change]) -> list[Change]:
    """A discriminant's choices are its branches and its default the default branch: each is said once."""
    was, now = (set(contracts.table_of(side).get("discriminants", ())) for side in (old, new))
    has_branched = any(change.rule in (contracts.ADDED.name, contracts.REMOVED.name) for change in changes)
    before, after = old.get("params") or {}, new.get("params") or {}
    if old["kind"] == "model" and not (old.get("corners") or new.get("corners")):
        before = params.with_observation_renamed(before, after)
    found = params.compare_params(before, after, was & now if has_branched else ())
    subjects = set(map(params.subject_of, was))
    if any(change.rule == params.DEFAULT.name and change.subject in subjects for change in found):
        changes = [change for change in changes if change.rule != contracts.DEFAULT_MOVED.name]
    return [*changes, *found]


def _contract_changes(
    pairing: contracts.Pairing, old: Snapshot, new: Snapshot, rules: DriftRules, changes: list[Change]
) -> Iterator[Change]:
    """What the envelope shows of each branch or id, unless its lock entry has shown it better."""
    covered: dict[str, set[str]] = defaultdict(set)
    for change in changes:
        if change.rule in _SPACE_RULES:
            for name in change.entries:
                covered[name].add(change.rule)
    compared: dict[tuple[int, int], list[Change]] = {}  # ids without branches all share one contract
    for name, contract in pairing.new.items():
        former = pairing.old.get(name)
        is_locked = name in old.entries and name in new.entries
        if former is None or (former == contract and is_locked):
            continue
        source = rules.spaces_source
        if source and is_locked and old.entries[name].get(source) != new.entries[name].get(source):
            continue
        if pairing.by_id and not is_locked and (old.entries or new.entries):
            continue  # it was not built on one side, where the envelope shows another id's spaces
        key = id(former), id(contract)
        if key not in compared:
            compared[key] = list(contracts.compare_contract(former, contract))
        for change in compared[key]:
            is_badge = change.subject == contracts.SPACES
            is_moot = is_badge and is_locked and (name in covered or change.severity == "info")
            if not is_moot and change.rule not in covered.get(name, ()):
                yield change._replace(entries=(name,))


def _upgrades(names: tuple[str, ...], old: Entries, new: Entries) -> list[str]:
    """The versions that changed beneath the entries, which may be the cause."""
    moved: dict[str, str] = {}
    for name in names:
        was, now = (_packages(side.get(name, {})) for side in (old, new))
        if was != now:
            moved |= {
                key: f"{key} {was[key]} → {now[key]}" for key in was if now.get(key, was[key]) != was[key]
            }
    return [f"Packages changed: {', '.join(moved[key] for key in sorted(moved))}."] if moved else []


def _packages(entry: Entry) -> dict[str, str]:
    packages = entry.get("packages")
    return packages if isinstance(packages, dict) else {}


def _advice(change: Change, rules: DriftRules, taken: Container[str]) -> list[str]:
    if change.rule in _ADDED_OR_REMOVED or change.rule == ENTRY_REMOVED.name:
        return ["If others still use what was removed, put it back."]
    return (
        [rules.advice(change.entries, taken)] if rules.advice and change.rule not in _NO_VERSION_HELPS else []
    )
