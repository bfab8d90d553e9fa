"""The git repository: which files it lists, ignores or lacks, and the files of a commit."""
