"""Owns one sandboxed program, and keeps its output until a daemon has stored it.

Usage: keeper.py LISTENER_FD FOLDER LONELY_SECONDS COMMAND..., with the first entry on stdin.

The spool is in memory. Its entries are lines, `NUMBER KIND PAYLOAD`, numbered from 1: `start`,
then `output`, `overlong` and `command` in any order, and one `exit`. A daemon that connects is
sent the first entry's payload, and may then send these lines:

    follow N          Send every entry after N, in place of any earlier follower.
    stored N          Drop the entries up to N.
    command ID TEXT   Add an entry, unless one had this id.
    write N TEXT      Give the program its Nth line of input, unless it already has it.
    stop -            End the program's input, and soon the program.
    kill -            End it at once.

It imports only the standard library, to start quickly and stay small.
"""

import fcntl
import os
import signal
import socket
import subprocess
import sys
from collections import deque
from contextlib import suppress
from itertools import islice
from queue import SimpleQueue
from threading import Condition, Thread

SPOOL_BYTES = 16 << 20  # Past this, the program waits until a daemon catches up.
LINE_BYTES = 32 << 20
LAST_WORDS_BYTES = 2000
GRACE_SECONDS = 3  # For a stopped program to save its conversation.


class Spool:
    def __init__(self) -> None:
        self.changed = Condition()
        self.entries: deque[bytes] = deque()
        self.dropped = 0
        self.size = 0

    @property
    def last(self) -> int:
        return self.dropped + len(self.entries)

    def add(self, kind: bytes, payload: bytes) -> None:
        with self.changed:
            self.entries.append(b"%d %s %s\n" % (self.last + 1, kind, payload))
            self.size += len(self.entries[-1])
            self.changed.notify_all()

    def drop(self, number: int) -> None:
        with self.changed:
            while self.entries and self.dropped < number:
                self.size -= len(self.entries.popleft())
                self.dropped += 1
            self.changed.notify_all()

    def after(self, number: int) -> bytes:
        return b"".join(islice(self.entries, max(number - self.dropped, 0), None))


class Keeper:
    def __init__(self, start: bytes, lonely_seconds: int, command: list[str]) -> None:
        self.start = start
        self.lonely_seconds = lonely_seconds
        self.spool = Spool()
        self.spool.add(b"start", start)
        self.follower: socket.socket | None = None
        self.commands: set[bytes] = set()
        self.written = 0
        self.input: SimpleQueue[bytes | None] = SimpleQueue()
        self.last_words = b""
        self.stopped = False
        pipe = subprocess.PIPE
        self.program = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, close_fds=False, start_new_session=True
        )

    def run(self, listener: socket.socket) -> None:
        signal.alarm(self.lonely_seconds)
        Thread(target=self.accept, args=[listener], daemon=True).start()
        Thread(target=self.feed, daemon=True).start()
        errors = Thread(target=self.read_errors, daemon=True)
        errors.start()
        self.read_output()
        code = self.finish()
        errors.join()
        self.spool.add(b"exit", b"%d %s" % (code, b" ".join(self.last_words.split())))
        with self.spool.changed:
            self.spool.changed.wait_for(lambda: not self.spool.entries)
            listener.shutdown(socket.SHUT_RDWR)
            os._exit(0)

    def finish(self) -> int:
        with suppress(subprocess.TimeoutExpired):
            return self.program.wait(GRACE_SECONDS)
        self.kill()
        return self.program.wait()

    def kill(self) -> None:
        if self.program.returncode is None:  # Afterwards its id may be another's.
            with suppress(ProcessLookupError):
                os.killpg(self.program.pid, signal.SIGKILL)

    def read_output(self) -> None:
        output = self.program.stdout
        assert output
        while line := output.readline(LINE_BYTES):
            with self.spool.changed:
                self.spool.changed.wait_for(lambda: self.spool.size < SPOOL_BYTES)
            if line.endswith(b"\n") or len(line) < LINE_BYTES:
                self.spool.add(b"output", line.rstrip(b"\n"))
                continue
            while line and not line.endswith(b"\n"):
                line = output.readline(1 << 16)
            self.spool.add(b"overlong", b"")

    def read_errors(self) -> None:
        assert self.program.stderr
        while data := os.read(self.program.stderr.fileno(), 1 << 16):
            self.last_words = (self.last_words + data)[-LAST_WORDS_BYTES:]

    def feed(self) -> None:
        assert self.program.stdin
        with suppress(OSError), self.program.stdin as stream:
            while line := self.input.get():
                stream.write(line)
                stream.flush()

    def accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                Thread(target=self.serve, args=[listener.accept()[0]], daemon=True).start()

    def serve(self, daemon: socket.socket) -> None:
        with daemon, daemon.makefile("rb") as lines:
            with suppress(OSError):
                daemon.sendall(self.start + b"\n")
                for line in lines:
                    if line.endswith(b"\n"):  # A daemon may die halfway through a line.
                        with self.spool.changed:
                            self.obey(daemon, *line[:-1].split(b" ", 2))
            with self.spool.changed:
                if self.follower is daemon:
                    self.follower = None
                    signal.alarm(self.lonely_seconds)
                    self.spool.changed.notify_all()

    def obey(self, daemon: socket.socket, verb: bytes, key: bytes, text: bytes = b"") -> None:
        if verb == b"follow":
            if self.follower:
                with suppress(OSError):
                    self.follower.shutdown(socket.SHUT_RDWR)
            self.follower = daemon
            signal.alarm(0)
            self.spool.drop(int(key))
            Thread(target=self.tell, args=[daemon, int(key)], daemon=True).start()
        elif verb == b"stored":
            self.spool.drop(int(key))
        elif verb == b"command" and key not in self.commands:
            self.commands.add(key)
            self.spool.add(b"command", text)
        elif verb == b"write" and int(key) > self.written:
            self.written = int(key)
            self.input.put(text + b"\n")
        elif verb == b"kill":
            self.kill()
        elif verb == b"stop" and not self.stopped:
            self.stopped = True
            self.input.put(None)
            Thread(target=self.finish, daemon=True).start()

    def tell(self, daemon: socket.socket, sent: int) -> None:
        with suppress(OSError):
            while True:
                with self.spool.changed:
                    while self.follower is daemon and self.spool.last <= sent:
                        self.spool.changed.wait()
                    if self.follower is not daemon:
                        return
                    news, sent = self.spool.after(sent), self.spool.last
                daemon.sendall(news)


def main(descriptor: str, folder: str, lonely_seconds: str, *command: str) -> None:
    start = sys.stdin.buffer.read()
    if not start.endswith(b"\n") or os.fork():  # The daemon waits only for the parent.
        return
    listener = socket.socket(fileno=int(descriptor))
    listener.set_inheritable(False)
    listener.setblocking(True)
    # Either signal kills the keeper, and bubblewrap then kills the sandbox.
    for fatal in (signal.SIGALRM, signal.SIGIO):
        signal.signal(fatal, signal.SIG_DFL)
    with suppress(OSError):  # SIGIO once the socket is deleted, on kernels that have dnotify.
        fcntl.fcntl(os.open(folder, os.O_RDONLY), fcntl.F_NOTIFY, fcntl.DN_DELETE)
    Keeper(start[:-1], int(lonely_seconds), list(command)).run(listener)


if __name__ == "__main__":
    main(*sys.argv[1:])
