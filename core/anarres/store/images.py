"""The images that Docker has here, on which a trial in a container depends."""

import re


def image_ids() -> dict[str, str]:
    """By `NAME:TAG`, as `short_name` spells it. Empty without an engine."""
    import subprocess

    words = ["docker", "image", "ls", "--no-trunc", "--format", "{{.Repository}}:{{.Tag}} {{.ID}}"]
    try:
        listing = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return {}
    rows = (line.partition(" ") for line in listing.stdout.decode(errors="replace").splitlines())
    return {short_name(name): identifier for name, _, identifier in rows}


def short_name(image: str) -> str:
    name = re.sub(r"^(docker\.io/)?(library/)?", "", image)
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"
