"""Processes that prepare a benchmark together, and then time it one at a time."""

import multiprocessing
import os
import time
import traceback
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from typing import Any


@dataclass(frozen=True)
class Task:
    """Equal tasks run once."""

    title: str
    function: Callable[..., object]
    arguments: tuple[Hashable, ...] = ()
    needs: tuple["Task", ...] = ()
    #: A rough guess, so that the longest chain of tasks starts first.
    seconds: float = field(default=5, compare=False)


class Failure(Exception):
    pass


class Overdue(Failure):
    pass


#: In a worker, what its tasks gave. That may live on a GPU, so it cannot move to another process.
_results: dict[Task, Any] = {}


def result_of(task: Task) -> Any:
    """For workers. Runs the task, unless this one has already."""
    if task not in _results:
        _results[task] = task.function(*task.arguments)
    return _results[task]


def _perform(task: Task) -> None:
    result_of(task)


def _serve(connection: Connection, tidy: Callable[[], None]) -> None:
    while True:
        function, arguments = connection.recv()
        result, error, is_sound = None, None, True
        try:
            result = function(*arguments)
        except Failure as failure:
            error = str(failure)
        except (Exception, SystemExit):
            error = traceback.format_exc(limit=-6)
        try:
            tidy()
        except Exception:
            error, is_sound = error or traceback.format_exc(limit=-1), False
        connection.send((result, error, is_sound))


class _Worker:
    def __init__(self, tidy: Callable[[], None]) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, tidy), daemon=True)
        self.process.start()
        theirs.close()
        self.done: set[Task] = set()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()

    def receive(self, timeout: float | None = None) -> Any:
        if not self.connection.poll(timeout):
            self.stop()
            raise Overdue(f"it was stopped after {timeout} s")
        try:
            result, error, is_sound = self.connection.recv()
        except (EOFError, ConnectionError):
            self.stop()
            raise Failure(f"its process ended with status {self.process.exitcode}") from None
        if not is_sound:
            self.stop()
        if error:
            raise Failure(error.strip())
        return result


def _chains(tasks: Iterable[Task], later: float = 0) -> Iterator[tuple[float, Task]]:
    """Each task and all that it needs, with the seconds from its start to the end of its chain."""
    for task in tasks:
        yield later + task.seconds, task
        yield from _chains(task.needs, later + task.seconds)


def _nothing() -> None:
    pass


class Pool:
    def __init__(self, tidy: Callable[[], None] = _nothing) -> None:
        """A worker calls `tidy` after each job, and is replaced if that raises."""
        self._tidy = tidy
        self._workers: list[_Worker] = []
        self._succeeded: dict[Task, bool] = {}

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.process.kill()
        for worker in self._workers:
            worker.process.join()

    def prepare(self, tasks: Iterable[Task]) -> None:
        """Runs them on every processor. Prints those that fail, and leaves out what needs them."""
        waiting = list(dict.fromkeys(task for _, task in sorted(_chains(tasks), key=lambda pair: -pair[0])))
        running: dict[_Worker, tuple[Task, float]] = {}
        seconds: dict[str, float] = {}
        start = time.perf_counter()
        while waiting or running:
            for task in [task for task in waiting if all(need in self._succeeded for need in task.needs)]:
                if not self.has_done(task.needs):
                    self._succeeded[task] = False
                elif len(running) < len(os.sched_getaffinity(0)):
                    worker = self._idle_worker(running)
                    worker.connection.send((_perform, (task,)))
                    running[worker] = task, time.perf_counter()
                else:
                    continue
                waiting.remove(task)
            ready = wait([worker.connection for worker in running]) if running else []
            for worker in [worker for worker in running if worker.connection in ready]:
                task, began = running.pop(worker)
                seconds[task.title] = time.perf_counter() - began
                try:
                    worker.receive()
                    worker.done.add(task)
                except Failure as failure:
                    print(f"FAIL {task.title}: {failure}", flush=True)
                self._succeeded[task] = task in worker.done
        if longest := sorted(seconds, key=seconds.__getitem__, reverse=True)[:4]:
            times = "; ".join(f"{title}, {seconds[title]:.0f} s" for title in longest)
            print(f"Prepared in {time.perf_counter() - start:.0f} s. Longest: {times}.", flush=True)

    def has_done(self, tasks: Iterable[Task]) -> bool:
        return all(self._succeeded[task] for task in tasks)

    def call(self, task: Task, timeout: float, function: Callable[..., Any], *arguments: object) -> Any:
        """In the worker that holds the result of `task`. If that has died, another runs the task again."""
        holders = [worker for worker in self._workers if task in worker.done and worker.process.is_alive()]
        worker = holders[0] if holders else self._idle_worker(())
        if not holders:
            worker.connection.send((_perform, (task,)))
            worker.receive()
            worker.done.add(task)
        worker.connection.send((function, arguments))
        return worker.receive(timeout)

    def _idle_worker(self, busy: Iterable[_Worker]) -> _Worker:
        for worker in self._workers:
            if worker not in busy and worker.process.is_alive():
                return worker
        self._workers.append(_Worker(self._tidy))
        return self._workers[-1]
