"""The process-wide generators that users' code draws on without being handed a seed."""

import random
import sys
from typing import Any


def seed_globals(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):  # its `random` loads on first use, which would be too late
        numpy.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        # manual_seed also queues work for every kind of device, which takes far longer.
        (torch.manual_seed if torch.cuda.is_initialized() else torch.default_generator.manual_seed)(seed)


def global_states() -> dict[str, Any]:
    states = {"random": random.getstate()}
    if numpy := sys.modules.get("numpy"):
        states["numpy"] = numpy.random.get_state()
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state()
    return states


def swap_globals(states: dict[str, Any]) -> dict[str, Any]:
    """Put the generators in these states, and give those that they were in."""
    before = global_states()
    random.setstate(states["random"])
    if "numpy" in states:
        sys.modules["numpy"].random.set_state(states["numpy"])
    if "torch" in states:
        sys.modules["torch"].set_rng_state(states["torch"])
    return before
