"""Profile inputs, which hold any domain's own measurements, and the profiles made from them."""

import math
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from anarres.common.canonical import digest
from anarres.common.schema import Closed, Text, quoted, validated
from anarres.errors import suggestion
from anarres.measure.records.fields import Count, Digest, Positive, unique

_DOTTED = re.compile(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)+")


def _known_or_dotted(*known: str) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known and not _DOTTED.fullmatch(name):
            raise ValueError(
                f"{quoted(name)} is not known. Use one of {', '.join(known)}, "
                f"or a dotted name such as robotics.data_quality.{suggestion(name, known)}"
            )
        return name

    return AfterValidator(check)


def _attribute(value: Any) -> Any:
    if not isinstance(value, (str, int, float)) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"must be text, a finite number, true or false, not {quoted(value)}.")
    if isinstance(value, str):
        value.encode()  # half of a surrogate pair cannot be written; the error is a ValueError
    return value


Category = Annotated[
    str, _known_or_dotted("source", "infrastructure", "verifier", "measurement", "safety", "other")
]
Role = Annotated[
    str, _known_or_dotted("signal", "coverage", "cost", "reliability", "target_affinity", "other")
]


class Party(Closed):
    kind: Text
    id: Text
    revision: Text


class RecordedSource(Closed):
    uri: Text
    revision: Text
    license: Text


class MeasurementContract(Party):
    repetitions: Positive
    cost_unit: Text


class RecordedCheck(Closed):
    check_id: Text
    category: Category
    status: Literal["pass", "fail", "unknown"]
    severity: Literal["error", "warning"]
    summary: Text


class Definition(Closed):
    uri: Text
    revision: Text


class Uncertainty(Closed):
    kind: Text
    lower: float
    upper: float
    level: Annotated[float, Field(ge=0, lt=1)] | None = None


class Coordinate(Closed):
    name: Text
    definition: Definition
    role: Role
    value: float
    unit: Text
    direction: Literal["higher", "lower", "contextual"]
    estimator: Text
    sample_count: Positive
    uncertainty: Uncertainty | None = None

    @model_validator(mode="after")
    def _value_lies_within(self) -> "Coordinate":
        if (bounds := self.uncertainty) and not bounds.lower <= self.value <= bounds.upper:
            raise ValueError(
                f"the value {self.value} lies outside its uncertainty, {bounds.lower} to {bounds.upper}. "
                "Correct one or the other."
            )
        return self


class Reference(Closed):
    uri: Text
    sha256: Digest
    media_type: Text
    size_bytes: Count
    license: Text
    producing_run: Text | None = None


class Artifact(Closed):
    role: Text
    reference: Reference


class _Measured(Closed):
    environment_id: Text
    domain: Text
    subject: Party
    producer: Party
    source: RecordedSource
    measurement_contract: MeasurementContract
    qualification_checks: Annotated[list[RecordedCheck], Field(min_length=1), unique("check_id")]
    coordinates: Annotated[list[Coordinate], Field(min_length=1), unique("name")]
    artifacts: list[Artifact] = Field(default_factory=list)
    attributes: dict[Text, Annotated[Any, AfterValidator(_attribute)]] = Field(default_factory=dict)


class ProfileInput(_Measured):
    schema_version: Literal["anarres.environment-profile-input.v1"]


class Summary(Closed):
    passed: Count
    failed: Count
    unknown: Count
    warnings: Count


class Profile(_Measured):
    schema_version: Literal["anarres.environment-profile.v1"]
    qualification_summary: Summary
    ready: bool
    input_digest: Digest
    profile_digest: Digest

    @model_validator(mode="after")
    def _follows_from_the_checks(self) -> "Profile":
        stated = self.model_dump(include={"qualification_summary", "ready"})
        for key, value in _verdict(self.qualification_checks).items():
            if stated[key] != value:
                raise ValueError(f"`{key}` does not follow from the checks. Run `anarres measure` again.")
        return self


def blocks(check: dict[str, Any]) -> bool:
    """Whether a check keeps its profile from being ready."""
    return bool(check["severity"] == "error" and check["status"] != "pass")


def make_profile(parsed_input: dict[str, Any], place: str = "the profile input") -> dict[str, Any]:
    """The profile of a profile input, as parsed from JSON. `place` names the input in errors."""
    given = validated(ProfileInput, parsed_input, place)
    body = given.model_dump(exclude={"schema_version"}, exclude_defaults=True)
    body["qualification_checks"].sort(key=lambda check: check["check_id"])
    body["coordinates"].sort(key=lambda coordinate: coordinate["name"])
    body.get("artifacts", []).sort(key=lambda artifact: (artifact["role"], artifact["reference"]["uri"]))
    if given.attributes:
        body["attributes"] = dict(sorted(given.attributes.items()))
    profile = {
        "schema_version": "anarres.environment-profile.v1",
        **body,
        **_verdict(given.qualification_checks),
        "input_digest": digest(parsed_input),
    }
    return {**profile, "profile_digest": digest(profile)}


def _verdict(checks: list[RecordedCheck]) -> dict[str, Any]:
    statuses = [check.status for check in checks]
    return {
        "qualification_summary": {
            "passed": statuses.count("pass"),
            "failed": statuses.count("fail"),
            "unknown": statuses.count("unknown"),
            "warnings": sum(check.severity == "warning" and check.status != "pass" for check in checks),
        },
        "ready": not any(blocks(check.model_dump()) for check in checks),
    }
