"""A starting policy: it looks at nothing, and mostly heads down and to the right."""

import random


class Policy:
    def predict(self, observation: object) -> int:
        return random.choices([0, 1, 2, 3], weights=[1, 4, 4, 1])[0]
