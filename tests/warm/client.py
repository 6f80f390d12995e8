"""Stands in for `python`, and has server.py run the command.  Usage: client.py PYTHON SOCKET ARGUMENT ..."""

import json
import os
import socket
import sys

# PyTorch reads these as it starts, which the server has already done.
READ_AT_START = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")


def main(python, address, *arguments):
    has_own_flags = arguments[0].startswith("-") and arguments[0] != "-c"
    has_spare_cudnn = json.loads(os.environ.get("PLAN_TRIAL", "{}")).get("spare_cudnn")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        if has_own_flags or has_spare_cudnn or any(map(os.environ.get, READ_AT_START)):
            os.execv(python, [python, *arguments])
        connection.connect(address)
        request = {"arguments": arguments, "environment": dict(os.environ), "folder": os.getcwd()}
        socket.send_fds(connection, [json.dumps(request).encode()], [0, 1, 2])
        sys.exit(int(connection.recv(16)))


if __name__ == "__main__":
    main(*sys.argv[1:])
