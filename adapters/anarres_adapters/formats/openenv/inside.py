"""In the worker: what a server knows and its messages do not tell, which running in its process lets us see.

A NaN reward travels as null, and an error without its cause. Nothing here changes what the server does. An
application that was not made with OpenEnv's own server shows nothing.
"""

import gc
import math
import sys
from typing import Any

from anarres_adapters.common import introspection


class Inside:
    def __init__(self) -> None:
        """Make one after the application has been imported."""
        from openenv.core.env_server import http_server

        self.raised: BaseException | None = None
        """The exception behind the last error message."""
        self.non_finite: float | None = None
        """The last reward, if JSON could not carry it."""
        self._library = http_server
        servers = [each for each in gc.get_objects() if issubclass(type(each), http_server.HTTPEnvServer)]
        self._server = servers[0] if len(servers) == 1 else None
        self._serialize, http_server.serialize_observation = http_server.serialize_observation, self._on_step
        self._error, http_server.WSErrorResponse = http_server.WSErrorResponse, self._on_error

    @property
    def environment(self) -> Any:
        """The instance behind the open connection, or None."""
        return next(iter(list(getattr(self._server, "_sessions", {}).values())), None)

    def reset_takes(self, parameter: str) -> bool:
        """Whether `reset` gets this argument, which is dropped in silence otherwise. True if unseen."""
        environment = self.environment
        if environment is None:
            return True
        is_async = not environment.reset_async.__module__.startswith("openenv.")
        parameters = introspection.signature(
            environment.reset_async if is_async else environment.reset
        ).parameters
        return parameter in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())

    def accepts(self, action: Any) -> bool:
        """Asked before sending, since the server hangs up after some kinds of invalid action."""
        if not isinstance(action, dict):
            return False
        try:
            if self._server is not None:
                self._library.deserialize_action(action, self._server.action_cls)
        except (ValueError, TypeError):
            return False
        return True

    def _on_step(self, *arguments: Any, **options: Any) -> Any:
        data = self._serialize(*arguments, **options)
        reward = data.get("reward")
        self.non_finite = float(reward) if isinstance(reward, float) and not math.isfinite(reward) else None
        return data

    def _on_error(self, **fields: Any) -> Any:
        error = sys.exc_info()[1]
        is_wrapper = type(error).__name__ == "EnvironmentFactoryError"
        self.raised = error.__cause__ if error and is_wrapper else error
        return self._error(**fields)
