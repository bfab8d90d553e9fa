"""The Harbor agent for `openai:MODEL`: the model writes a shell command, and is shown what it printed.

Only Harbor loads this module. The model is called from the worker, so its key never enters the sandbox.
"""

import asyncio
import re
import shlex
from typing import Any

from harbor.agents.base import BaseAgent

from anarres_adapters.measuring import derived_seed
from anarres_adapters.policies import openai

_COMMAND_SECONDS = 120
_SHOWN = 4000
_PROMPT = (
    "You complete a task in a Linux shell. Answer with one command or script in a ```bash block, and you "
    "will see its output. Each block starts in a new shell. When you are done, answer without a block."
)
_BLOCK = re.compile(r"```(?:bash|sh|shell)?[ \t]*\r?\n(.*?)```", re.DOTALL)


class ShellAgent(BaseAgent):  # type: ignore[misc]
    def __init__(self, *arguments: Any, model: str, seed: int, max_steps: int, **options: Any) -> None:
        sampling = {name: options.pop(name) for name in ("temperature", "max_tokens", "retries", "timeout")}
        super().__init__(*arguments, **options)
        self._client = openai.Client(model, sampling)
        self._seed, self._max_steps = seed, max_steps

    @staticmethod
    def name() -> str:
        return "anarres-shell"

    def version(self) -> str:
        return "1"

    async def setup(self, environment: Any) -> None:
        """Nothing is installed in the sandbox."""

    async def run(self, instruction: str, environment: Any, context: Any) -> None:
        messages = [{"role": "system", "content": _PROMPT}, {"role": "user", "content": instruction}]
        context.n_output_tokens = 0
        for turn in range(self._max_steps):
            # Kept on the context as it goes, since Harbor may cancel the agent at any point.
            context.metadata = {"awaits_model": True}
            try:
                reply = await asyncio.to_thread(self._client.chat, messages, derived_seed(self._seed, turn))
            except openai.ContextFull:
                if turn == 0:
                    raise
                break
            context.metadata = {}
            context.n_output_tokens = openai.total([context.n_output_tokens, reply.tokens])
            block = _BLOCK.search(reply.text)
            if block is None:
                return
            printed = await _executed(block[1], environment)
            messages += [{"role": "assistant", "content": reply.text}, {"role": "user", "content": printed}]
        context.metadata = {"was_capped": True}


async def _executed(command: str, environment: Any) -> str:
    """Whatever the command is or does, that is the model's own doing and no failure of the sandbox."""
    command = command.replace("\0", "").encode(errors="replace").decode()
    limited = f"timeout -k 5 {_COMMAND_SECONDS} bash -c {shlex.quote(command)} </dev/null 2>&1"
    result = await environment.exec(limited)
    printed = (result.stdout or "") + (result.stderr or "")
    if len(printed) > _SHOWN:
        printed = f"{printed[: _SHOWN // 2]}\n[…]\n{printed[-_SHOWN // 2 :]}"
    return f"{printed}\n[exit status {result.return_code}]".lstrip()
