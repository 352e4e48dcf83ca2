"""Two ways to load a server: as fast as it answers, and on a schedule that does not wait for it."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from select import select
from typing import NamedTuple

import httptools

from benchmarks.serving.servers import Server
from benchmarks.serving.workload import Workload

CONNECTIONS = 32
_REQUEST = b"POST %b HTTP/1.1\r\nHost: hir\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"


class Run(NamedTuple):
    replies: int
    rate: float


class Reply(NamedTuple):
    status: int
    """0 if the connection broke."""
    body: bytes
    seconds: float
    """From the time when the request was due, so that waiting for a connection counts."""


def saturate(server: Server, workload: Workload, seconds: float, seed: int, limit: int = 10**7) -> Run:
    """Run wrk for `seconds`, or `limit` replies. One seed always gives the same requests."""
    with tempfile.NamedTemporaryFile() as tails:
        Path(tails.name).write_bytes(b"\n".join(workload.tails))
        options = [
            "-t1",
            f"-c{CONNECTIONS}",
            f"-d{seconds + 30:.0f}",
            "-s",
            Path(__file__).with_name("wrk.lua"),
        ]
        arguments = [tails.name, seed, limit, seconds, *sum(workload.context.items(), ())]
        command = ["wrk", *options, server.url + server.route(workload), "--", *arguments]
        output = subprocess.check_output(list(map(str, command)), text=True)
    replies, failures, elapsed = output.splitlines()[-1].split()
    if int(failures):
        raise RuntimeError(f"{server.name} failed {failures} of {replies} requests for {workload.name}")
    return Run(int(replies), int(replies) / float(elapsed))


def on_schedule(port: int, path: str, requests: Iterable[tuple[float, bytes]]) -> list[Reply]:
    """Send each body when its time, in seconds from now, has come. The replies are in the same order."""
    replies, busy, requests = {}, {}, enumerate(requests)
    with ExitStack() as stack:
        idle = [stack.enter_context(Connection(port)) for _ in range(CONNECTIONS)]
        upcoming, start = next(requests, None), time.perf_counter()
        while upcoming or busy:
            wait = None
            if upcoming and idle:
                number, (due, body) = upcoming
                if (wait := start + due - time.perf_counter()) <= 0:
                    connection = idle.pop(0)
                    connection.send(path, body)
                    busy[connection], upcoming, wait = (number, start + due), next(requests, None), 0
            for connection in select(list(busy), [], [], wait)[0]:
                if answer := connection.receive():
                    number, due = busy.pop(connection)
                    replies[number] = Reply(*answer, time.perf_counter() - due)
                    idle.append(connection)
    return [replies[number] for number in range(len(replies))]


class Connection:
    """Keep-alive HTTP with little enough work in it to time replies of a fraction of a millisecond."""

    def __init__(self, port):
        self._port = port

    def __enter__(self):
        self._socket = socket.create_connection(("127.0.0.1", self._port))
        self._parser = httptools.HttpResponseParser(self)
        return self

    def __exit__(self, *_):
        self._socket.close()

    def fileno(self):
        return self._socket.fileno()

    def exchange(self, path, body):
        """Send, and wait for the reply. Raises unless it is a success."""
        self.send(path, body)
        while not (answer := self.receive()):
            pass
        if answer[0] != 200:
            raise RuntimeError(f"{path} answered {answer}")

    def send(self, path, body):
        if select([self], [], [], 0)[0]:  # the server closed it while it was idle
            self._reopen()
        self._body, self._complete = b"", False
        self._socket.sendall(_REQUEST % (path.encode(), len(body), body))

    def receive(self):
        """The status and the body, once they are whole."""
        try:
            data = self._socket.recv(1 << 16)
        except ConnectionError:
            data = b""
        if not data:
            self._reopen()
            return 0, b""
        self._parser.feed_data(data)
        return (self._parser.get_status_code(), self._body) if self._complete else None

    def on_body(self, data):
        self._body += data

    def on_message_complete(self):
        self._complete = True

    def _reopen(self):
        self.__exit__()
        self.__enter__()
