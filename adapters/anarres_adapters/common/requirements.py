"""What an interpreter has installed, going by names alone, since `inspect` runs nothing."""

from pathlib import Path


def is_installed(package: str, python: str) -> bool:
    prefix = Path(python).parent.parent
    folders = [*prefix.glob("lib/python3*/*-packages"), *prefix.glob("local/lib/python3*/*-packages")]
    return any(entry.name.partition("-")[0] == package for folder in folders for entry in folder.iterdir())
