"""Calling functions on values that Dask holds, one on each worker.

A task takes some 20 ms to pass through the scheduler and back, and a fit makes thousands of calls. So a call goes
straight to the worker, over Dask's own connections, in about 1 ms. The values stay ordinary futures: Dask frees them
with their team, and computes again those of a worker that dies.
"""

import asyncio
import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

OPERATION = "widemargin_call"
COPIED_BYTES = 1 << 18  # up to here, copying an array costs less than Dask's way of sending it uncopied
ROLL_CALL = 0.5  # seconds without a reply, after which the scheduler is asked whether the workers are alive
ATTEMPTS = 8
PATIENCE = 50.0  # seconds of failing to connect to a worker that the scheduler takes to be alive
FIRST_PAUSE = 0.05  # seconds, doubled each time, for the scheduler to learn of a death


class MovedError(Exception):
    """The worker no longer holds the value."""


def brief(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that is over sooner than the worker could hand it to a thread."""
    function.is_brief = True  # type: ignore[attr-defined]
    return function


async def _answer(worker: Any, key: str, request: bytes) -> Any:
    from distributed.protocol import to_serialize

    try:
        if key not in worker.data:
            raise MovedError(key)
        function, arguments = pickle.loads(request)
        call = partial(function, worker.data[key], *arguments)
        result = call() if hasattr(function, "is_brief") else await asyncio.to_thread(call)
    except (MovedError, ValueError) as error:  # for the driver to raise; not worth a line in the worker's log
        result = error
    if isinstance(result, np.ndarray) and result.nbytes > COPIED_BYTES:
        return {"array": to_serialize(result)}
    return {"pickled": pickle.dumps(result, protocol=5)}


def _opened(reply: Any) -> Any:
    if isinstance(reply, dict):
        reply = reply["array"] if "array" in reply else pickle.loads(reply["pickled"])
    if isinstance(reply, BaseException):
        raise reply
    return reply


def _listen(dask_worker: Any) -> None:
    async def handler(key: str, request: bytes) -> Any:
        return await _answer(dask_worker, key, request)

    dask_worker.handlers[OPERATION] = handler


class Team:
    """`members` are futures. `addresses` and `threads` are those of the workers on which they were last seen."""

    def __init__(self, client: Any, members: Sequence[Any]) -> None:
        self.client, self.members = client, list(members)
        self.addresses: list[str] = []
        self.threads: list[int] = []
        self._persistently(lambda: None)

    def __len__(self) -> int:
        return len(self.members)

    def derived(self, function: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]) -> "Team":
        """The team of `function(member, *own arguments)`, each computed beside its member."""
        places = zip(self.members, arguments, self.addresses, strict=True)
        return Team(self.client, [submit(self.client, at, function, member, *own) for member, own, at in places])

    def call(self, function: Callable[..., Any], arguments: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        """`function(member, *own arguments)` for the members that have an entry, all at once. It may run twice."""
        requests = {member: pickle.dumps((function, own), protocol=5) for member, own in arguments.items()}
        return self._persistently(lambda: self._exchange(requests))

    def call_all(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self.call(function, dict.fromkeys(range(len(self)), arguments))

    def _locate(self) -> None:
        from distributed import wait

        wait(self.members)
        for member in self.members:
            if member.status in ("error", "cancelled"):
                member.result()
        holders = self.client.who_has(self.members)
        if not all(holders.get(member.key) for member in self.members):
            raise MovedError
        addresses = [holders[member.key][0] for member in self.members]
        self.client.run(_listen, workers=list(set(addresses)))
        threads = self.client.nthreads()
        self.addresses, self.threads = addresses, [threads.get(address, 1) for address in addresses]

    def _exchange(self, requests: dict[int, bytes]) -> list[Any]:
        async def ask(member: int) -> Any:
            address, message = self.addresses[member], {"key": self.members[member].key, "request": requests[member]}
            if self.client.direct_to_workers is False:
                return await self.client.scheduler.proxy(msg={"op": OPERATION, **message}, worker=address)
            return await getattr(self.client.rpc(address), OPERATION)(**message)

        async def ask_all() -> list[Any]:
            asking = asyncio.gather(*map(ask, requests), return_exceptions=True)
            # Dask would go on knocking at a dead worker's door for half a minute.
            while not (await asyncio.wait([asking], timeout=ROLL_CALL))[0]:
                if {self.addresses[member] for member in requests} - set(await self.client.scheduler.ncores()):
                    asking.cancel()
                    await asyncio.gather(asking, return_exceptions=True)
                    raise MovedError
            return asking.result()

        return [_opened(reply) for reply in self.client.sync(ask_all)]

    def _persistently(self, action: Callable[[], Any]) -> Any:
        started = time.monotonic()
        for attempt in range(ATTEMPTS):
            try:
                if attempt or not self.addresses:
                    self._locate()
                return action()
            except (OSError, MovedError) as error:
                failure = error
                if attempt > 0 and isinstance(error, OSError) and time.monotonic() > started + PATIENCE:
                    break
                time.sleep(FIRST_PAUSE * 2**attempt)
        raise ConnectionError(
            "The Dask workers that hold the rows do not answer. If this machine can reach only the scheduler, "
            "connect with Client(..., direct_to_workers=False)."
        ) from failure


def submit(client: Any, address: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """A task for one worker, which another takes over if that one dies."""
    return client.submit(function, *arguments, workers=[address], allow_other_workers=True, pure=False)
