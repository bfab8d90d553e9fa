"""Whether an edit really changes behaviour: long random play, compared element by element.

It shares nothing with the traces that it judges: other seeds, Gymnasium's own `sample`, and no summaries.
"""

from collections.abc import Iterator

import numpy as np

_LONGEST = 1_200


def record(make, steps: int) -> list:
    """(seed, None, answer) for a reset and (None, action, answer) for a step."""
    env, random, log = make(), np.random.default_rng(2024), []
    space = env.action_space
    space.seed(2024)
    while len(log) < steps:
        seed, habit = int(random.integers(1_000, 1_000_000)), random.choice([0, 0, 0.5, 0.9, 0.98])
        log.append((seed, None, _answer(env, seed, None)))
        action = space.sample()
        for _ in range(min(_LONGEST, steps // 8)):
            action = action if random.random() < habit else space.sample()
            log.append((None, action, _answer(env, None, action)))
            if log[-1][2][-2:].any():
                break
    return log


def differs(make, log: list) -> bool:
    env = make()
    for seed, action, expected in log:
        try:
            answer = _answer(env, seed, action)
        except Exception:
            return True
        same = answer.tobytes() == expected.tobytes()
        if not same and (answer.shape != expected.shape or not np.allclose(answer, expected, 1e-6, 1e-6)):
            return True
    return False


def _answer(env, seed, action) -> np.ndarray:
    values = env.step(action.copy())[:4] if seed is None else (env.reset(seed=seed)[0], 0, False, False)
    return np.concatenate(list(_numbers(values)), dtype=float)


def _numbers(value) -> Iterator[np.ndarray]:
    if isinstance(value, (dict, tuple)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _numbers(part)
    else:
        yield np.frombuffer(value.encode(), "u1") if isinstance(value, str) else np.ravel(value)
