"""The gate on the OpenEnv example with an empty store, beside starting uvicorn and fetching the schemas."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks.timing import compile_ours, seconds
from tests.interpreters import interpreter
from tests.workspace import REPOSITORY, Workspace

TARGET = 2.0

PEER = """
import socket, subprocess, sys, time, urllib.request

listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
began = time.perf_counter()
words = ["-m", "uvicorn", "server.app:app", "--fd", str(listener.fileno()), "--log-level", "critical"]
server = subprocess.Popen([sys.executable, *words], pass_fds=[listener.fileno()])
try:
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/schema", timeout=60).read()
    print(time.perf_counter() - began)
finally:
    server.kill()
"""


def main() -> None:
    compile_ours()
    python = interpreter("openenv==0.10.*")
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(folder)
        workspace.git("init", "-q")
        shutil.copytree(REPOSITORY / "examples/guess-openenv", Path(folder, "guess"))
        workspace.write("pyproject.toml", f"[tool.anarres]\npython = {json.dumps(python)}\n")
        quiet = os.environ | {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}
        peer = subprocess.run(
            [python, "-B", "-c", PEER], cwd=workspace / "guess", env=quiet, check=True, stdout=subprocess.PIPE
        )
        started = float(peer.stdout.splitlines()[-1])

        cold = seconds(lambda: workspace.anarres("check"), repeats=1)
        warm = seconds(lambda: workspace.anarres("check"))
        print(
            f"check OpenEnv: {cold:.2f} s, and {warm:.2f} s when nothing changed; uvicorn to /schema "
            f"{started:.2f} s; {started / cold:.2f}x (target {TARGET:g}x)",
            flush=True,
        )


if __name__ == "__main__":
    main()
