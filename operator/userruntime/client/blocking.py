"""The client for code with no event loop. Every call runs the async one on a thread of its own,
where holds are also renewed while the caller is busy."""

import asyncio
import functools
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from typing import Concatenate, Self, TypedDict, Unpack

from userruntime.client.client import Client
from userruntime.client.commands import Command
from userruntime.client.holds import Holding
from userruntime.client.runtime import Runtime
from userruntime.errors import HoldLost, InvalidArgument
from userruntime.files.host import HostFiles
from userruntime.kube.exec import Output


class _Loop:
    """A thread with an event loop, and the client that is open on it. Neither survives a fork."""

    def __init__(self, new_client: Callable[[], Client]) -> None:
        self._new_client = new_client
        self._pid = os.getpid()
        self._successors: dict[int, _Loop] = {}
        self._locks: dict[int, threading.Lock] = {}
        self.client = new_client()
        started = threading.Event()

        # A forked child never frees this frame, and so never closes its parent's connections.
        async def serve() -> None:
            self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            started.set()
            await self._stop.wait()

        self._thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        self._thread.start()
        started.wait()
        try:
            self.run(self.client.__aenter__())
        except BaseException:
            self._end()
            raise

    @property
    def is_inherited(self) -> bool:
        return self._pid != os.getpid()

    def here(self) -> _Loop:
        """This one or, after a fork, the one of this process."""
        if not self.is_inherited:
            return self
        pid = os.getpid()
        with self._locks.setdefault(pid, threading.Lock()):
            if pid not in self._successors:
                self._successors[pid] = _Loop(self._new_client)
            return self._successors[pid]

    def close(self) -> None:
        if not self.is_inherited:
            try:
                self.run(self.client.__aexit__())
            finally:
                self._end()
        elif successor := self._successors.get(os.getpid()):
            successor.close()

    def _end(self) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def run[R](self, awaitable: Awaitable[R]) -> R:
        if self.is_inherited:
            raise InvalidArgument("a stream that was opened before a fork belongs to the parent")
        unwound = threading.Event()

        async def call() -> R:
            try:
                return await awaitable
            finally:
                unwound.set()

        future = asyncio.run_coroutine_threadsafe(call(), self._loop)
        try:
            return future.result()
        finally:
            if future.cancel():  # Ctrl-C: let the call kill its command first
                unwound.wait(15)

    @contextmanager
    def enter[R](self, manager: AbstractAsyncContextManager[R]) -> Iterator[R]:
        value = self.run(manager.__aenter__())
        try:
            yield value
        except BaseException as error:
            if not self.is_inherited:
                self.run(manager.__aexit__(type(error), error, error.__traceback__))
            raise
        else:
            if not self.is_inherited:
                self.run(manager.__aexit__(None, None, None))

    def iterate[R](self, items: AsyncGenerator[R]) -> Iterator[R]:
        try:
            while (item := self.run(anext(items, None))) is not None:
                yield item
        finally:
            if self._thread.is_alive() and not self.is_inherited:
                self.run(items.aclose())


class _Blocking[A]:
    def __init__(self, loop: _Loop, inner: A) -> None:
        self._loop = loop
        self._inner = inner

    def _here(self) -> tuple[_Loop, A]:
        """The loop and the async object to use in this process."""
        return self._loop, self._inner


def _adapted[A, **P, R, B](
    method: Callable[Concatenate[A, P], R], adapt: Callable[[_Loop, R], B]
) -> Callable[Concatenate[_Blocking[A], P], B]:
    """A method with the same parameters and docstring, whose result passes through `adapt`."""

    def call(self: _Blocking[A], /, *args: P.args, **kwargs: P.kwargs) -> B:
        loop, inner = self._here()
        return adapt(loop, method(inner, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


def _waited[A, **P, R](
    method: Callable[Concatenate[A, P], Awaitable[R]],
) -> Callable[Concatenate[_Blocking[A], P], R]:
    return _adapted(method, _Loop.run)


class BlockingCommand(_Blocking[Command]):
    wait = _waited(Command.wait)
    collect = _waited(Command.collect)
    resize = _waited(Command.resize)

    @property
    def exit_code(self) -> int | None:
        return self._inner.exit_code

    def __iter__(self) -> Iterator[Output]:
        return iter(lambda: self._loop.run(anext(self._inner, None)), None)


@contextmanager
def _command(
    loop: _Loop, running: AbstractAsyncContextManager[Command]
) -> Iterator[BlockingCommand]:
    with loop.enter(running) as command:
        yield BlockingCommand(loop, command)


def _chunks(loop: _Loop, chunks: AsyncGenerator[bytes]) -> Iterator[bytes]:
    return loop.iterate(chunks)


def _port(loop: _Loop, forwarding: AbstractAsyncContextManager[int]) -> AbstractContextManager[int]:
    return loop.enter(forwarding)


class BlockingHolding(_Blocking[Holding]):
    until_lost = _waited(Holding.until_lost)

    @property
    def lost(self) -> HoldLost | None:
        return self._inner.lost


class BlockingRuntime(_Blocking[Runtime]):
    def __init__(self, loop: _Loop, inner: Runtime) -> None:
        super().__init__(loop, inner)
        self.name, self.namespace, self.object = inner.name, inner.namespace, inner.object
        self.user, self.agent = inner.user, inner.agent
        self.node, self.pod_ip, self.pod_uid = inner.node, inner.pod_ip, inner.pod_uid

    mounts = _waited(Runtime.mounts)
    exec = _waited(Runtime.exec)
    stream = _adapted(Runtime.stream, _command)
    read_file = _waited(Runtime.read_file)
    stream_file = _adapted(Runtime.stream_file, _chunks)
    write_file = _waited(Runtime.write_file)
    stat = _waited(Runtime.stat)
    list_dir = _waited(Runtime.list_dir)
    glob = _waited(Runtime.glob)
    make_dir = _waited(Runtime.make_dir)
    remove = _waited(Runtime.remove)
    start_process = _waited(Runtime.start_process)
    list_processes = _waited(Runtime.list_processes)
    read_process = _waited(Runtime.read_process)
    stop_process = _waited(Runtime.stop_process)
    forward = _adapted(Runtime.forward, _port)

    @contextmanager
    def hold(self) -> Iterator[BlockingHolding]:
        loop, inner = self._here()
        with loop.enter(inner.hold()) as holding:
            yield BlockingHolding(loop, holding)

    def _here(self) -> tuple[_Loop, Runtime]:
        if (loop := self._loop).is_inherited:
            loop = loop.here()

            async def again() -> Runtime:
                return loop.client._handle(self.object, self.pod_uid)  # noqa: SLF001

            self._inner = loop.run(again())
            self._loop = loop
        return loop, self._inner


class BlockingHostFiles(_Blocking[HostFiles]):
    read_file = _waited(HostFiles.read_file)
    stream_file = _adapted(HostFiles.stream_file, _chunks)
    write_file = _waited(HostFiles.write_file)

    def __init__(self, loop: _Loop, plan: Callable[[Client], Awaitable[HostFiles]]) -> None:
        super().__init__(loop, loop.run(plan(loop.client)))
        self._plan = plan

    def _here(self) -> tuple[_Loop, HostFiles]:
        if (loop := self._loop).is_inherited:
            loop = loop.here()
            self._inner = loop.run(self._plan(loop.client))
            self._loop = loop
        return loop, self._inner


def _planned[**P](
    method: Callable[Concatenate[Client, P], Awaitable[HostFiles]],
) -> Callable[Concatenate[_Blocking[Client], P], BlockingHostFiles]:
    def call(self: _Blocking[Client], /, *args: P.args, **kwargs: P.kwargs) -> BlockingHostFiles:
        return BlockingHostFiles(self._here()[0], lambda client: method(client, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


def _runtime(loop: _Loop, coming: Awaitable[Runtime]) -> BlockingRuntime:
    return BlockingRuntime(loop, loop.run(coming))


class _Options(TypedDict, total=False):
    base_url: str | None
    host_roots: Mapping[str, str | os.PathLike[str]] | None
    hold_seconds: float


class BlockingClient(_Blocking[Client]):
    """Takes the arguments of `Client`. Use it as a context manager, and share it among threads."""

    def __init__(
        self,
        namespace: str | None = None,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        **options: Unpack[_Options],
    ) -> None:
        self._new_client = functools.partial(Client, namespace, kubeconfig, context, **options)
        self.namespace = self._new_client().namespace

    def __enter__(self) -> Self:
        self._loop = _Loop(self._new_client)
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.close()

    def _here(self) -> tuple[_Loop, Client]:
        loop = self._loop.here()
        return loop, loop.client

    ensure = _adapted(Client.ensure, _runtime)
    prewarm = _waited(Client.prewarm)
    runtime = _adapted(Client.runtime, _runtime)
    exec = _waited(Client.exec)
    read_file = _waited(Client.read_file)
    host_files = _planned(Client.host_files)
    save_artifact = _waited(Client.save_artifact)
