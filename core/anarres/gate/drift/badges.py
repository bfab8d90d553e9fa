"""A piece of an envelope that is an error badge on either side."""

from anarres_adapters.api.drift import Change, Rule

BROKEN = Rule("undescribable", "error", "a piece that could be described is now an error badge")
FIXED = Rule("describable", "compatible", "a piece that was an error badge is now described")
UNCOMPARED = Rule("not-compared", "info", "a piece is an error badge on both sides")
RULES = (BROKEN, FIXED, UNCOMPARED)


def compare_badges(subject: str, old_error: str | None, new_error: str | None) -> Change:
    """At least one side has an error."""
    if new_error is None:
        return FIXED.change(subject, "could not be described before, and now can")
    cause = str(new_error).rstrip(".")
    if old_error is None:
        return BROKEN.change(subject, f"can no longer be described ({cause})")
    return UNCOMPARED.change(subject, f"not compared, since neither side could be described ({cause})")
