"""The policies that can try a Harbor task, each as the Harbor agent that plays it."""

import argparse
from typing import Any

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.api.options import (
    MODEL_OPTIONS,
    Option,
    PolicySpec,
)
from anarres_adapters.common.errors import UsageError
from anarres_adapters.formats.harbor.arguments import key_value_option, options_of
from anarres_adapters.formats.harbor.facts import Agent
from anarres_adapters.policies import openai

OWN = ("max_steps", *openai.SAMPLING, "model", "agent_option")
_OUR_AGENT = "anarres_adapters.formats.harbor.agent:ShellAgent"


def refuse(policy: PolicySpec, arguments: Arguments) -> None:
    """Also any argument that would be recorded and yet have no effect."""
    kind = policy["kind"]
    if kind not in ("harbor", "openai", "noop"):
        raise UsageError(
            f"`{policy['name']}` cannot try a Harbor task. Give harbor:AGENT, openai:MODEL or noop."
        )
    if kind != "harbor" and (arguments["model"] or arguments["agent_option"]):
        raise UsageError("--model and --agent-option are for harbor:AGENT. Leave them out.")
    if kind == "openai":
        openai.endpoint()
    elif arguments["max_steps"] is not None or (
        not openai.SAMPLING.items() <= arguments.items() and not _passes_sampling(arguments)
    ):
        raise UsageError(
            "--max-steps, --temperature, --top-p, --top-k and --max-tokens are for openai:MODEL. A Harbor "
            "agent has limits of its own: set those with --agent-option KEY=VALUE."
        )


def agent_of(policy: PolicySpec, arguments: Arguments, seed: int) -> Agent:
    if policy["kind"] == "openai":
        client = {name: arguments[name] for name in openai.CLIENT_ARGUMENTS}
        own = {"max_steps": arguments["max_steps"], "client": client}
        return {
            "name": _OUR_AGENT,
            "model": None,
            "options": {"model": policy["target"], "seed": seed, **own},
        }
    options: dict[str, Any] = options_of(arguments["agent_option"])
    if _passes_sampling(arguments):
        options |= {name: arguments[name] for name in ("temperature", "max_tokens")}
    return {"name": policy["target"] or "nop", "model": arguments["model"], "options": options}


def _passes_sampling(arguments: Arguments) -> bool:
    """A probe run's contract states both values, so the agent must be given them."""
    return arguments.get("interchange") is not None


def _model(word: str) -> str:
    if "://" in word:
        raise argparse.ArgumentTypeError("takes a name, never an address. Set that in the environment")
    return word


OPTIONS = (
    *MODEL_OPTIONS,
    Option("--model", "the model of a harbor: agent, as Harbor names it", _model),
    key_value_option("--agent-option", "an option of a harbor: agent"),
)
