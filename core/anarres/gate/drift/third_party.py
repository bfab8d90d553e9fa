"""Drift in the entries that a third party's adapter prints. A change to any other key is breaking."""

from anarres.gate.drift.rule import EntryRule, Rule

CONTENT = Rule("entry-content", "behavior", "the entry's `content` changed")
DESCRIPTION = Rule("entry-description", "compatible", "the entry's `description` changed")
RULES = (CONTENT, DESCRIPTION)

ENTRY_RULES: dict[str, EntryRule] = {
    "content": lambda old, new: [CONTENT.change("its content changed")],
    "description": lambda old, new: [DESCRIPTION.change("its description changed")],
}
