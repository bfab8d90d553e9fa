"""Harbor tasks: one task, or a folder of them."""
