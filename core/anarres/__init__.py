"""The core: manifests, revisions, envelopes, drift rules, records and the store."""
