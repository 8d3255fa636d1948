"""Requests that arrive together are worked on together: one batch to score, one commit to wait for."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from nextlesson.errors import StoreError

Job = TypeVar("Job")
Result = TypeVar("Result")


class Batcher(Generic[Job, Result]):
    """Nothing waits for a batch to fill: a batch is whatever came in while the one before was being done."""

    def __init__(
        self, work: Callable[[list[Job]], Awaitable[Sequence[Result]]], size: Callable[[Job], int], most: int
    ) -> None:
        self._work, self._size, self._most = work, size, most
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, job: Job) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        self._waiting.append((job, future := loop.create_future()))
        self._task = self._task or loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                count = total = 0
                while count < len(self._waiting) and total < self._most:
                    count, total = count + 1, total + self._size(self._waiting[count][0])
                batch, self._waiting = self._waiting[:count], self._waiting[count:]
                await self._settle(batch)
                if self._waiting:
                    await asyncio.sleep(0)
        finally:
            self._task = None

    async def _settle(self, batch: list[tuple[Job, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._work([job for job, _ in batch])
        except Exception as error:
            for each in batch:
                if len(batch) > 1 and not isinstance(error, StoreError):
                    await self._settle([each])  # one bad request must not fail its neighbours
                elif not each[1].done():
                    each[1].set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)
