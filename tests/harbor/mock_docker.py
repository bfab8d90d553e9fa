"""A `docker` command for real Harbor to call. It runs nothing, and grades 1 once `solve.sh` was called.

Calls go to `calls` in the folder `$MOCK_DOCKER`, and these files there make it misbehave:
`slow-info` (once), `dead-container`, `engine-down`, `hanging-verifier`. `images` lists what it has.
"""

import json
import os
import sys
import time
from pathlib import Path

STATE = Path(os.environ["MOCK_DOCKER"])


def values(words, flag):
    return [words[index + 1] for index, word in enumerate(words) if word == flag]


def compose(words):
    if words[0] == "ls":
        print(*(path.stem for path in STATE.glob("*.up")), sep="\n")
        return
    [project] = values(words, "--project-name")
    solved, command = STATE / f"{project.partition('__')[0]}.solved", words[-1]
    if command == "build":
        if (STATE / "engine-down").exists():
            sys.exit("Cannot connect to the Docker daemon. Is the docker daemon running?")
        if "RUN false" in Path(*values(words, "--project-directory"), "Dockerfile").read_text():
            sys.exit('ERROR: process "/bin/sh -c false" did not complete successfully: exit code: 1')
    elif "up" in words:
        (STATE / f"{project}.up").touch()
    elif "down" in words:
        (STATE / f"{project}.up").unlink(missing_ok=True)
    elif "solve.sh) >" in command:
        solved.touch()
    elif "test-stdout.txt" in command:
        if (STATE / "dead-container").exists():
            sys.exit('service "main" is not running')
        if (STATE / "hanging-verifier").exists():
            (STATE / f"{project}.hangs").touch()
            time.sleep(60)
        (STATE / f"{project}.graded").touch()
    elif words[-3:-1] == ["cp", "main:/logs/verifier/."] and (STATE / f"{project}.graded").exists():
        Path(command, "test-stdout.txt").touch()
        Path(command, "reward.txt").write_text(str(int(solved.exists())))


def main(words):
    with (STATE / "calls").open("a") as calls:
        print(json.dumps(words), file=calls)
    if words == ["info"] and (STATE / "slow-info").exists():
        (STATE / "slow-info").unlink()
        time.sleep(60)
    elif words[:2] == ["image", "ls"]:
        print(*(path.read_text() for path in STATE.glob("images")))
    elif words[0] == "compose":
        compose(words[1:])


main(sys.argv[1:])
