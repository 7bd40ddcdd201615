"""Sends requests to memcached, and then shuts it down. Usage: client.py SOCKET FILE ROUNDS"""

import socket
import sys
import threading
import time
from pathlib import Path

PATIENCE_S = 30


def connect(path: str) -> socket.socket:
    server, deadline = socket.socket(socket.AF_UNIX), time.monotonic() + PATIENCE_S
    while server.connect_ex(path):
        if time.monotonic() > deadline:
            sys.exit(f"no server listens on {path}")
        time.sleep(0.01)
    return server


def main() -> None:
    server = connect(sys.argv[1])
    requests = Path(sys.argv[2]).read_bytes() * int(sys.argv[3]) + b"shutdown\r\n"
    threading.Thread(target=server.sendall, args=[requests]).start()
    while server.recv(1 << 20):
        pass


if __name__ == "__main__":
    main()
