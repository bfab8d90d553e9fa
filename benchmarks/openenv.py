"""The gate and a probe on the OpenEnv example, beside OpenEnv's own server and client.

Ours are whole commands with an empty store. The gate's peer only starts uvicorn and fetches the schemas. The
probe's peer is the loop alone, on a server that is already up, with OpenEnv's asynchronous client.
"""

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
TASKS = 2048

PEER = """
import asyncio, json, random, socket, subprocess, sys, time, urllib.request

listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
began = time.perf_counter()
words = ["-m", "uvicorn", "server.app:app", "--fd", str(listener.fileno()), "--log-level", "critical"]
server = subprocess.Popen([sys.executable, *words], pass_fds=[listener.fileno()])
try:
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/schema", timeout=60).read()
    started = time.perf_counter() - began
    from openenv.core import GenericEnvClient

    async def play():
        async with GenericEnvClient(base_url=url) as env:
            began, steps = time.perf_counter(), 0
            for seed in range(1500):
                result = await env.reset(seed=seed)
                while not result.done:
                    result, steps = await env.step({"number": random.randint(1, 15)}), steps + 1
            return steps / (time.perf_counter() - began)

    print(json.dumps([started, asyncio.run(play())]))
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
        started, theirs = json.loads(peer.stdout.splitlines()[-1])

        cold = seconds(lambda: workspace.anarres("check"), repeats=1)
        warm = seconds(lambda: workspace.anarres("check"))
        print(
            f"check OpenEnv: {cold:.2f} s, and {warm:.2f} s when nothing changed; uvicorn to /schema "
            f"{started:.2f} s; {started / cold:.2f}x (target {TARGET:g}x)",
            flush=True,
        )
        workspace.anarres("qualify", "guess")
        policy = ("--policy", "random", "--policy-revision", "builtin:1")
        words = ("probe", "guess", *policy, "-o", "out", "--", "--tasks", TASKS)
        took = seconds(lambda: workspace.anarres(*words), repeats=1)
        measured = json.loads((workspace / "out/profile-input.json").read_text())
        cost = next(each["value"] for each in measured["coordinates"] if each["name"] == "mean_cost")
        ours = cost * measured["attributes"]["attempts"] / took
        print(
            f"probe OpenEnv: {ours:,.0f} steps/s over {took:.1f} s; "
            f"GenericEnvClient {theirs:,.0f} steps/s; {ours / theirs:.2f}x (target {TARGET:g}x)"
        )


if __name__ == "__main__":
    main()
