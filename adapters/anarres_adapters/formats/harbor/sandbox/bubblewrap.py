"""The Harbor environment `--sandbox bubblewrap`. Only Harbor loads this module, in the worker."""

import asyncio
import os
import subprocess
from pathlib import Path
from typing import Any

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities, EnvironmentResourceCapabilities

from anarres_adapters.common.errors import AnarresError, Unavailable
from anarres_adapters.formats.harbor.sandbox import dockerfile, transfer
from anarres_adapters.formats.harbor.sandbox.dockerfile import Image, Unreproducible
from anarres_adapters.formats.harbor.sandbox.shell import Shell, command, text_of

_LOGS = ("/logs/agent", "/logs/verifier", "/logs/artifacts")


class Bubblewrap(BaseEnvironment):  # type: ignore[misc]
    def __init__(self, *arguments: Any, rootfs: str, scratch: str, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._shell = Shell(rootfs, scratch)
        self._image = Image(self._shell, self.environment_dir)

    @staticmethod
    def type() -> str:
        return "bubblewrap"

    @property
    def capabilities(self) -> Any:
        return EnvironmentCapabilities(disable_internet=True, dynamic_network_policy=True)

    @classmethod
    def resource_capabilities(cls) -> Any:
        return EnvironmentResourceCapabilities(fractional_cpus=True)

    @classmethod
    def preflight(cls, kwargs: dict[str, Any]) -> None:
        words = command(kwargs["rootfs"], "--", "bash", "-c", "hash tar xargs chroot")
        try:
            done = subprocess.run(words, capture_output=True, text=True, check=False)
        except FileNotFoundError:
            raise Unavailable("there is no `bwrap` on PATH. Install bubblewrap 0.11 or later.") from None
        if done.returncode:
            cause = done.stderr.strip().rstrip(".")
            raise AnarresError(
                f"the sandbox does not start ({cause}). It needs Linux, bubblewrap 0.11 or later, and as "
                "--rootfs a tree with bash, tar and coreutils, such as debootstrap makes."
            )

    def _validate_definition(self) -> None:
        task = self.task_env_config
        policies = (self._network_policy, *self._phase_network_policies)
        needs = {
            "a compose file": (self.environment_dir / "docker-compose.yaml").exists(),
            "a prebuilt image (`docker_image`)": task.docker_image,
            "Windows": task.os == "windows",
            "a GPU": task.gpus,
            "a TPU": task.tpu,
            "MCP servers over the network": any(each.transport != "stdio" for each in task.mcp_servers),
            "a network allowlist": any(policy.network_mode == "allowlist" for policy in policies),
        }
        if any(needs.values()):
            raise Unreproducible(", ".join(name for name, is_needed in needs.items() if is_needed))
        self._instructions = dockerfile.read(self.environment_dir)

    async def _apply_network_policy(self, network_policy: Any) -> None:
        """There is no network in any phase."""

    async def start(self, force_build: bool) -> None:
        await self._shell.start()
        # Docker writes this file, and a bootstrapped tree has none.
        await transfer.check_call(self._shell, "sh", "-c", "echo 127.0.0.1 localhost > /etc/hosts")
        for instruction in self._instructions:
            self._require_user(self._image.user)
            await self._image.replay(instruction)
        await transfer.check_call(self._shell, "install", "-d", "-m", "777", *_LOGS)

    async def stop(self, delete: bool) -> None:
        await self._shell.stop()

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: float | None = None,
        user: str | int | None = None,
    ) -> Any:
        chosen = self._resolve_user(user)
        account = self._image.user if chosen is None else str(chosen)
        self._require_user(account)
        folder = cwd or self.task_env_config.workdir or self._image.folder
        variables = self._image.variables | (self._merge_env(env) or {})

        async def run() -> Any:
            async with self._shell.run(["bash", "-c", command], folder, variables, account) as done:
                output, errors = text_of(done.output), text_of(done.errors)
            return ExecResult(stdout=output or None, stderr=errors or None, return_code=done.status)

        return await asyncio.wait_for(run(), timeout_sec)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await transfer.put_file(self._shell, Path(source_path), target_path)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await transfer.put(self._shell, transfer.children(Path(source_dir)), target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await transfer.get_file(self._shell, source_path, Path(target_path))

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await transfer.get_folder(self._shell, source_dir, Path(target_dir))

    @staticmethod
    def _require_user(user: str) -> None:
        if os.geteuid() and user not in ("root", "0"):
            raise Unreproducible(f"the user `{user}`, unless it is started by root")
