"""Harbor, imported with its telemetry off. A worker preloads this module, and all ours import it first."""

import contextlib
import importlib
import os

os.environ["HARBOR_TELEMETRY"] = "0"
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or importing LiteLLM fetches a list of prices

importlib.import_module("harbor.trial.single_step")
# Harbor would otherwise import these in every trial's process. A later release may have moved them.
for _name in (
    "trial.multi_step",
    "trial.sync_trajectory",
    "agents.oracle",
    "agents.nop",
    "verifier.verifier",
):
    with contextlib.suppress(ImportError):
        importlib.import_module(f"harbor.{_name}")
