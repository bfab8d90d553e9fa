"""What the drift rules of several formats share: comparing values, spaces, traces and environments."""
