"""The checks that need no simulator, made on a survey."""

from collections import Counter
from collections.abc import Iterator, Sequence

from anarres_adapters.api.measuring import Arguments, Check
from anarres_adapters.formats.robomimic import checks, masks
from anarres_adapters.formats.robomimic.checks import Problem
from anarres_adapters.formats.robomimic.demos import Demo, part_of
from anarres_adapters.formats.robomimic.dialects import DIALECTS, OPTIONAL_PARTS, PARTS
from anarres_adapters.formats.robomimic.header import has_bounded_actions
from anarres_adapters.formats.robomimic.names import listed, number
from anarres_adapters.formats.robomimic.survey import Survey, departures, spelled

_PER_STEP = ("actions", "states", "obs", "next_obs", "rewards", "dones", "actions_abs", "action_dict")
_UNREAD = ("readable", "self_contained")


def examine(found: Survey, arguments: Arguments) -> tuple[dict[str, Check], list[Problem]]:
    header = found["header"]
    # What could not be read would show again as missing from every other check.
    whole = [demo for demo in found["demos"] if not any(fault[0] in _UNREAD for fault in demo["faults"])]
    filled = [demo for demo in whole if demo["steps"]]
    originals = _originals(filled)
    problems = [
        *_faults(found),
        *_incomplete(found, filled),
        *(Problem("demos_not_empty", "it has no steps", demo["name"]) for demo in whole if not demo["steps"]),
        *([] if found["demos"] else [Problem("demos_not_empty", "`data` holds no demos")]),
        *_lengths(whole),
        *(_total(found) if len(whole) == len(found["demos"]) else ()),
        *_layouts(found, filled),
        *(Problem("demos_distinct", f"it repeats {first}", name) for name, first in originals.items()),
        *masks.unresolved(header),
        *masks.leaks(header, originals),
        *(Problem("requested_present", text) for text in absent(found, arguments)),
    ]
    results = {check_id: checks.result(check_id, "pass") for check_id in checks.STATIC}
    results |= _with_nothing_to_check(found, arguments, bool(filled))
    results["complete"] = checks.result("complete", "pass", _dialect(found))
    return results | checks.failures(problems), problems


def lacks(found: Survey) -> list[str]:
    """The parts of a full robomimic dataset that are not in this one."""
    header = found["header"]
    present = {*header["attributes"], *map(part_of, found["layouts"][0]), *(["mask"] * bool(header["masks"]))}
    present.update(name for demo in found["demos"] for name in demo["attributes"])
    wanted = dict.fromkeys((*PARTS, *DIALECTS[header["dialect"]].required, *OPTIONAL_PARTS))
    return [part for part in wanted if part not in present]


def absent(found: Survey, arguments: Arguments) -> Iterator[str]:
    """What `--mask` and `--obs-key` ask for and the dataset does not have."""
    yield from masks.absent(found["header"], arguments["mask"])
    keys = [key.removeprefix("obs/") for key in found["layouts"][0] if key.startswith("obs/")]
    for key in arguments["obs_key"]:
        if not any(f"{each}/".startswith(f"{key}/") for each in keys):
            yield f"there is no observation key `{key}`; the dataset has {listed(keys, 20) or 'none'}"


def _dialect(found: Survey) -> str:
    name, missing = found["header"]["dialect"], lacks(found)
    text = f"the {name} dialect, " + (
        f"without {listed(missing, len(missing))}" if missing else "with every part"
    )
    return "; ".join(filter(None, [text, DIALECTS[name].remark]))


def _with_nothing_to_check(found: Survey, arguments: Arguments, has_demos: bool) -> dict[str, Check]:
    results = {}
    if not masks.splits(found["header"]):
        results["masks_disjoint"] = checks.result(
            "masks_disjoint", "pass", "there is no split to leak across"
        )
    if not arguments["mask"] and not arguments["obs_key"]:
        results["requested_present"] = checks.result(
            "requested_present", "pass", "no mask or key was asked for"
        )
    if "actions" not in found["layouts"][0]:
        results |= checks.not_run(["actions_in_range"], "there is no array `actions`")
    if not has_demos:
        about_demos = (
            "lengths_agree",
            "layouts_agree",
            "finite_values",
            "actions_in_range",
            "demos_distinct",
        )
        results |= checks.not_run(about_demos, "no demo has steps that can be read")
    return results


def _faults(found: Survey) -> Iterator[Problem]:
    yield from (Problem(*fault) for fault in found["header"]["faults"])
    are_choices = "int" in spelled(found["layouts"][0], "actions")
    is_bounded = has_bounded_actions(found["header"]) and not are_choices
    for demo in found["demos"]:
        for check_id, text in demo["faults"]:
            if check_id != "actions_in_range":
                yield Problem(check_id, text, demo["name"])
            elif is_bounded:
                yield Problem(check_id, f"{text}, outside [-1, 1]", demo["name"])
            else:
                yield Problem(check_id, f"{text}, which actions of this kind may be", demo["name"], "warning")


def _incomplete(found: Survey, filled: Sequence[Demo]) -> Iterator[Problem]:
    required, missing = DIALECTS[found["header"]["dialect"]].required, lacks(found)
    if needed := [part for part in missing if part in required and (filled or part == "env_args")]:
        yield Problem("complete", f"{_dialect(found)}. It cannot be used without {listed(needed)}")
    elif set(missing) - set(OPTIONAL_PARTS):
        yield Problem("complete", _dialect(found), severity="warning")
    for name in found["header"]["demos"]:
        if number(name) is None:
            yield Problem("complete", "its name is not demo_N, by which robomimic orders demos", name)
    held = {name for demo in filled for name in demo["attributes"]}
    for demo in filled:
        for name in sorted(held.difference(demo["attributes"])):
            text = f"it lacks the attribute `{name}`, which other demos have"
            yield Problem("complete", text, demo["name"], None if name in required else "warning")


def _lengths(demos: Sequence[Demo]) -> Iterator[Problem]:
    # An array that robomimic does not know counts as per step if in most demos it is.
    differing = Counter(key for demo in demos for key in demo["other_lengths"])
    for demo in demos:
        name, steps, stated = demo["name"], demo["steps"], demo["num_samples"]
        for key, length in demo["other_lengths"].items():
            if part_of(key) in _PER_STEP or differing[key] * 2 < len(demos):
                yield Problem("lengths_agree", f"`{key}` has {length:,} steps, and the rest {steps:,}", name)
        if stated is not None and stated != steps:
            yield Problem(
                "lengths_agree", f"`num_samples` is {stated!r:.40}, and it has {steps:,} steps", name
            )


def _total(found: Survey) -> Iterator[Problem]:
    stated, steps = found["header"]["total"], sum(demo["steps"] for demo in found["demos"])
    if stated is not None and stated != steps:
        yield Problem("lengths_agree", f"`total` is {stated!r:.40}, and the demos have {steps:,} steps")


def _layouts(found: Survey, demos: Sequence[Demo]) -> Iterator[Problem]:
    by_layout = departures(found)
    for demo in demos:
        for key, form in by_layout[demo["layout"]].items():
            usual = spelled(found["layouts"][0], key)
            yield Problem("layouts_agree", f"`{key}` is {form}, and in other demos {usual}", demo["name"])


def _originals(demos: Sequence[Demo]) -> dict[str, str]:
    """For each demo whose actions, states and observations repeat another's, the first of them."""
    first: dict[str, str] = {}
    originals = {
        demo["name"]: first.setdefault(demo["digests"].get("trajectory", demo["name"]), demo["name"])
        for demo in demos
    }
    return {name: original for name, original in originals.items() if name != original}
