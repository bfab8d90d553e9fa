"""In the worker: a WebSocket to the running application, through ASGI.

The application gets the events that uvicorn would give it, on uvicorn's loop and through all its middleware.
Only the socket is left out, whose frames and reader thread cost more than a quick environment's step.
"""

import asyncio
import concurrent.futures
import queue
from typing import Any

from anarres_adapters.formats.openenv.server import Event, Server

_TICK = 0.5


class HungUp(Exception):
    """The application refused the WebSocket, or is done with it. The cause is what it raised, if anything."""


class WebSocket:
    def __init__(self, server: Server, route: str) -> None:
        self._server = server
        self._sent: asyncio.Queue[Event] = asyncio.Queue()
        self._answers: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._tell({"type": "websocket.connect"})
        self._running = asyncio.run_coroutine_threadsafe(self._run(route), server.loop)
        self._next("websocket.accept")

    def send(self, text: str) -> None:
        self._tell({"type": "websocket.receive", "text": text})

    def receive(self) -> Any:
        event = self._next("websocket.send")
        return event.get("text") or event.get("bytes") or ""

    def close(self) -> None:
        """Returns once the application has let go, and so has room for the next connection."""
        self._tell({"type": "websocket.disconnect", "code": 1000})
        while not concurrent.futures.wait([self._running], _TICK).done:
            self._server.require_running()

    def _tell(self, event: Event) -> None:
        self._server.require_running()
        self._server.loop.call_soon_threadsafe(self._sent.put_nowait, event)

    def _next(self, expected: str) -> Event:
        """Waits for as long as the server lives: the worker ends a silence that is too long."""
        while True:
            try:
                event = self._answers.get(timeout=_TICK)
            except queue.Empty:
                self._server.require_running()
                continue
            if event["type"] == expected:
                return event
            self._answers.put(event)  # for whoever asks again
            self.close()
            raise HungUp from self._running.result()

    async def _run(self, route: str) -> BaseException | None:
        try:
            await self._server.handle_websocket(route, self._sent.get, self._answer)
        except BaseException as error:  # a step may call exit
            return error
        finally:
            self._answers.put({"type": "websocket.close"})
        return None

    async def _answer(self, event: Event) -> None:
        self._answers.put(event)
