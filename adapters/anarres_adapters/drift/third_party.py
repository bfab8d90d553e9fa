"""Drift in the entries that a third party's adapter prints. A change to any other key is breaking."""

from anarres_adapters.api.drift import DriftRules, Rule

CONTENT = Rule("entry-content", "behavior", "the entry's `content` changed")
DESCRIPTION = Rule("entry-description", "compatible", "the entry's `description` changed")

DRIFT = DriftRules(
    {
        "content": lambda old, new: [CONTENT.says("its content changed")],
        "description": lambda old, new: [DESCRIPTION.says("its description changed")],
    },
)
