"""Has `fork_server.py` run graft with this process's streams, folder, environment and CPUs, and ends as that does.

Usage: python -I -S fork_client.py SOCKET ARGUMENT...
"""

# The modules without an underscore would double the time that this takes.
import _signal
import _socket
import marshal
import os
import sys

with open("/proc/self/environ", "rb") as file:  # os.environ may have a locale of Python's choice
    environment = file.read()
request = marshal.dumps(
    {
        "arguments": [os.fsencode(word) for word in sys.argv[2:]],
        "folder": os.getcwd(),
        "environment": environment,
        "cpus": os.sched_getaffinity(0),
    }
)
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))

server = _socket.socket(_socket.AF_UNIX)
server.connect(sys.argv[1])
server.sendmsg([len(request).to_bytes(4)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
server.sendall(request)
_signal.signal(_signal.SIGTERM, lambda number, _: server.send(bytes([number])))

has_exited, status = server.recv(2)
if not has_exited:
    if status != _signal.SIGKILL:
        _signal.signal(status, _signal.SIG_DFL)
    os.kill(os.getpid(), status)
os._exit(status)
