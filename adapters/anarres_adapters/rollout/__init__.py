"""Playing episodes of anything with Gymnasium's `reset` and `step`, to qualify it or to probe it."""
