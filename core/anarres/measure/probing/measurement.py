"""What a probe gives the pipeline, whoever's adapter ran it."""

from typing import Any, NamedTuple


class Measurement(NamedTuple):
    document: dict[str, Any]
    """A built-in adapter's profile input, or the record of whatever a third party's wrote."""
    cached: bool

    def record(self) -> dict[str, Any]:
        if self.document["schema_version"] != "anarres.environment-profile-input.v1":
            return self.document
        from anarres.measure.records.profile import make_profile

        return make_profile(self.document)
