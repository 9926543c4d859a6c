"""Runs inside the sandbox: joins a loopback port to the Unix socket, then becomes the command.

Usage: forwarder.py PORT SOCKET COMMAND...
"""

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from threading import Thread

RESTART_SECONDS = 120  # How long a connection waits for a daemon that is restarting.


def dial(path: str) -> socket.socket | None:
    deadline = time.monotonic() + RESTART_SECONDS
    while time.monotonic() < deadline:
        outside = socket.socket(socket.AF_UNIX)
        if outside.connect_ex(path) == 0:
            return outside
        outside.close()
        time.sleep(0.2)
    return None


def copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def join(inside: socket.socket, path: str) -> None:
    with inside:
        inside.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        outside = dial(path)
        if outside is None:
            return
        with outside:
            upward = Thread(target=copy, args=(inside, outside))
            upward.start()
            copy(outside, inside)
            upward.join()


def serve(listener: socket.socket, path: str) -> None:
    os.setsid()  # Ctrl-C in a terminal is for the command.
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)
    while True:
        inside, _ = listener.accept()
        Thread(target=join, args=(inside, path)).start()


def main(port: str, path: str, *command: str) -> None:
    listener = socket.create_server(("127.0.0.1", int(port)))
    if os.fork() == 0:
        if os.fork() == 0:  # Twice, so that the command has no child that it did not start.
            serve(listener, path)
        os._exit(0)
    os.wait()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")


if __name__ == "__main__":
    main(*sys.argv[1:])
