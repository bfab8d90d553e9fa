"""Qualifying a dataset: every demo is read, and some are replayed."""

from anarres_adapters.api.measuring import Arguments, Qualification, Qualifier
from anarres_adapters.api.options import Option, at_least, number_within
from anarres_adapters.api.protocol import Session
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.robomimic import arguments as shared

_OPTIONS = (
    *shared.options(
        "a mask that must be there, and whose demos to replay", "an observation key that must be there"
    ),
    Option("--replays", "demos to replay; 0 starts no simulator", at_least(0), 10, "N"),
    Option(
        "--replay-success",
        "the share of replays that must succeed; above it a miss is a warning",
        number_within(0, 1),
        0.9,
        "SHARE",
    ),
)


def qualify(session: Session, arguments: Arguments) -> Qualification:
    from anarres_adapters.formats.robomimic import checks, masks, simulated, static
    from anarres_adapters.formats.robomimic.survey import survey

    try:
        found = survey(session, "soundness", arguments["jobs"], arguments["timeout"])
    except AnarresError as error:
        results = checks.not_run(checks.RULES, "the file cannot be read", "error")
        results["readable"] = checks.result("readable", "fail", str(error))
        return {"checks": list(results.values()), "transient": True}

    header = found["header"]
    results, problems = static.examine(found, arguments)
    unplayable = checks.unplayable(problems)
    sound = [name for name in masks.chosen(header, arguments["mask"]) if name not in unplayable]
    played = simulated.examine(session, found, sound, arguments)
    dataset = {
        "dialect": header["dialect"],
        "lacks": static.lacks(found),
        "demos": len(found["demos"]),
        "steps": sum(demo["steps"] for demo in found["demos"]),
        "masks": {name: len(members) for name, members in header["masks"].items()},
    }
    return {
        "checks": list((results | played.results).values()),
        "tasks": checks.verdicts(header["demos"], [*problems, *played.problems]),
        "extra": {"dataset": dataset, "replays": played.replays or {}},
        "transient": played.transient,
    }


QUALIFIER = Qualifier(options=_OPTIONS, qualify=qualify)
