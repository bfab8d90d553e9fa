"""Finding and calling adapters: ours, and third parties' executables."""
