"""The oracle: a binary search, which always wins."""


class Halving:
    def predict(self, observation):
        if observation["hint"] == "start":
            self.guess, self.stride = 8, 4
        else:
            self.guess += self.stride if observation["hint"] == "higher" else -self.stride
            self.stride //= 2
        return {"number": self.guess}
