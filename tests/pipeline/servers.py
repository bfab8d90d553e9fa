"""Servers on loopback, which end with the test that started them."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from filelock import FileLock

from tests.interpreters import VENVS

HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.5)
    return found


def survivors(processes):
    alive = psutil.wait_procs(processes, timeout=20)[1]
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def answers(port):
    with suppress(OSError), socket.create_connection((HOST, port)):
        return True
    return False


@contextmanager
def running(words, log, port=None, **options):
    with log.open("wb") as output:
        process = subprocess.Popen(list(map(str, words)), stdout=output, stderr=output, **options)
    try:
        if port:
            eventually(lambda: answers(port) or process.poll() is not None)
            assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.terminate()
        process.wait(60)


@contextmanager
def s3_server(folder):
    """rclone's, with one bucket. Gives the variables that lead a client to it, and to nothing else."""
    (folder / "buckets/results").mkdir(parents=True)
    port = free_port()
    words = [
        _rclone(),
        "serve",
        "s3",
        folder / "buckets",
        "--addr",
        f"{HOST}:{port}",
        "--auth-key",
        "test,dummy",
    ]
    with running([*words, "--config", folder / "rclone.conf"], folder / "s3.log", port):
        yield {
            "ANARRES_STORE": "s3://results/project",
            "FSSPEC_S3_ENDPOINT_URL": f"http://{HOST}:{port}",
            "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(folder / "none"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "none"),
            "NO_PROXY": HOST,
            "no_proxy": HOST,
        }


def _rclone():
    """From conda-forge, since Debian's is too old to serve S3."""
    prefix = VENVS / "rclone"
    with FileLock(VENVS / "rclone.lock"):
        if not (prefix / "bin/rclone").exists():
            if not shutil.which("micromamba"):
                pytest.skip("there is no micromamba to install rclone with")
            subprocess.run(
                ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "rclone"], check=True
            )
    return prefix / "bin/rclone"
