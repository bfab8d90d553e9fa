"""The process-wide generators that users' code draws on without being handed a seed."""

import random
import sys


def seed_globals(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):  # its `random` loads on first use, which would be too late
        numpy.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        # manual_seed also queues work for every kind of device, which takes far longer.
        (torch.manual_seed if torch.cuda.is_initialized() else torch.default_generator.manual_seed)(seed)
