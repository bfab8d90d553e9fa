"""The parts of the mutation study (`benchmarks.mutations`) that run in the simulators' interpreter."""
