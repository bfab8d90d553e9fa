import gymnasium as gym


class Walk(gym.Env):
    def __init__(self, size=5):
        self.size = size
        self.observation_space = gym.spaces.Discrete(size)
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return self.position, {}

    def step(self, action):
        self.position = max(0, self.position + (1 if action else -1))
        done = self.position == self.size - 1
        return self.position, (1.0 if done else 0.0), done, False, {}


gym.register("Walk-v0", Walk, max_episode_steps=30, kwargs={})


gym.register("Long-v0", Walk, max_episode_steps=30, kwargs={"size": 7})
