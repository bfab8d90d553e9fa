"""The process-wide generators that users' code draws on without being handed a seed."""

import random
import sys


def seed_globals(seed: int) -> None:
    random.seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)
    if "torch" in sys.modules:
        torch = sys.modules["torch"]
        # manual_seed also queues work for every kind of device, which takes far longer.
        (torch.manual_seed if torch.cuda.is_initialized() else torch.default_generator.manual_seed)(seed)
