"""One bubblewrap sandbox that lasts a trial and runs commands one after another.

Its first process is a shell that reads the names of scripts. Being process 1, nothing inside can kill it,
and when it exits the kernel kills all the rest. Changes to the tree are held in memory and vanish with it.
"""

import asyncio
import contextlib
import json
import os
import shlex
import signal
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import IO, NamedTuple

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_INSIDE = "/dev/anarres"
_KEPT_OUTPUT = 4 << 20
# Those of Docker's default set that scripts use to own files and change users.
_CAPABILITIES = (
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "NET_BIND_SERVICE",
    "SETGID",
    "SETUID",
    "SYS_CHROOT",
)
_SERVER = f"""
set -m
trap 'kill -KILL -- -$job' USR1
echo ready
while :; do
  read -r script input output errors || {{ (($? > 128)) && continue; exit; }}
  (cd {_INSIDE} && exec bash $script <$input >$output 2>$errors) &
  job=$!
  while wait $job; status=$?; ((status > 128)) && kill -0 $job; do :; done
  echo $status
done 2>/dev/null
"""


class SandboxError(RuntimeError):
    """The sandbox did not start, or broke."""


class CommandResult(NamedTuple):
    status: int
    output: IO[bytes]
    errors: IO[bytes]


def text_of(stream: IO[bytes]) -> str:
    """The end of it, if it is very long."""
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _KEPT_OUTPUT))
    return stream.read(_KEPT_OUTPUT).decode(errors="replace")


def command(rootfs: str, *more: str) -> list[str]:
    """`more` is further options, then `--` and the program."""
    as_root = ["--unshare-user", "--uid", "0", "--gid", "0"] if os.geteuid() else []
    return [
        "bwrap",
        *as_root,
        *("--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
        *("--as-pid-1", "--die-with-parent", "--new-session", "--hostname", "localhost"),
        *("--cap-drop", "ALL", *(word for name in _CAPABILITIES for word in ("--cap-add", f"CAP_{name}"))),
        *("--overlay-src", rootfs, "--tmp-overlay", "/", "--proc", "/proc", "--dev", "/dev"),
        *("--chmod", "1777", "/dev/shm", "--chdir", "/", "--clearenv", "--setenv", "PATH", PATH),
        *more,
    ]


class Shell:
    def __init__(self, rootfs: str, scratch: str) -> None:
        self._rootfs = rootfs
        # The sandbox can write here. So files in it are made afresh, and read only by their descriptors.
        self._folder = tempfile.mkdtemp(dir=scratch)
        self._lock = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._first_pid = 0

    async def start(self) -> None:
        with tempfile.TemporaryFile() as info, tempfile.TemporaryFile() as errors:
            options = ("--bind", self._folder, _INSIDE, "--info-fd", str(info.fileno()))
            self._process = await asyncio.create_subprocess_exec(
                *command(self._rootfs, *options, "--", "bash", "-c", _SERVER),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                pass_fds=[info.fileno()],
                env={"PATH": os.environ["PATH"]},
            )
            if await self._line() != b"ready\n":
                raise SandboxError(f"bubblewrap did not start: {text_of(errors).strip()}")
            self._first_pid = json.loads(text_of(info))["child-pid"]

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    @contextlib.asynccontextmanager
    async def run(
        self,
        words: Sequence[str],
        folder: str = "/",
        variables: Mapping[str, str] | None = None,
        user: str = "root",
        stdin: bytes = b"",
    ) -> AsyncIterator[CommandResult]:
        """Cancelling it kills the command. What the command leaves in the background goes on."""
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(tempfile.NamedTemporaryFile(dir=self._folder)) for _ in range(4)]
            contents = (os.fsencode(_script(words, folder, variables or {}, user)), stdin)
            for file, content in zip(files, contents, strict=False):
                file.write(content)
                file.flush()
            async with self._lock:
                status = await self._status_of([os.path.basename(file.name) for file in files])
            yield CommandResult(status, files[2], files[3])

    async def _status_of(self, names: list[str]) -> int:
        if self._process is None or self._process.stdin is None:
            raise SandboxError("the sandbox is not running")
        self._process.stdin.write(f"{' '.join(names)}\n".encode())
        answer = asyncio.ensure_future(self._line())
        try:
            line = await asyncio.shield(answer)
        finally:
            while not answer.done():  # again and again, since the command may not have begun
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self._first_pid, signal.SIGUSR1)
                await asyncio.wait([answer], timeout=0.1)
        if not line.strip().isdigit():
            raise SandboxError("the sandbox ended while a command ran")
        return int(line)

    async def _line(self) -> bytes:
        assert self._process is not None and self._process.stdout is not None
        return await self._process.stdout.readline()


def _script(words: Sequence[str], folder: str, variables: Mapping[str, str], user: str) -> str:
    """Variables go in the script, not among a program's arguments, where the host's `ps` would show them."""
    lines = [f"cd {shlex.quote(folder)} || exit 126", "unset OLDPWD", "export HOME=/root"]
    become = ""
    if user not in ("root", "0"):
        account = shlex.quote(user.partition(":")[0])
        lines += [f"HOME=$(getent passwd {account} | cut -d: -f6)", "chroot=$(command -v chroot)"]
        become = f'"$chroot" --userspec={shlex.quote(user)} --skip-chdir / '
    lines += [f"export {shlex.quote(f'{name}={value}')}" for name, value in variables.items()]
    return "\n".join([*lines, f"exec {become}{shlex.join(words)}", ""])
