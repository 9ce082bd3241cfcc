"""Runs the command line of `graft` in forks of a process that has loaded LibTorch already.

Loading it takes 0.3 s in each rank, and a small job a tenth of that. A fork is still a process of its own, with its
own rank of MPI, and nothing of one job reaches the next. `fork_client.py` takes the place of the program.

Usage: python -I -S fork_server.py LIBRARY LISTENING_DESCRIPTOR. It ends when its stdin closes.
"""

import ctypes
import locale
import marshal
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress

RUN_COMMAND_LINE = "_ZN5graft16run_command_lineEiPKPKc"  # graft::run_command_line(int, const char* const*)
OMP_PAUSE_HARD = 2


def cut_exit_short(process):
    """`exit` then ends where it would turn to LibTorch's destructors, which take 0.1 s. These run last to first."""
    process.on_exit(process._exit, None)
    process.__cxa_atexit(process.fflush, None, None)
    if hasattr(process, "omp_pause_resource_all"):  # LLVM's OpenMP has a file in /dev/shm to remove
        process.__cxa_atexit(process.omp_pause_resource_all, ctypes.c_void_p(OMP_PAUSE_HARD), None)


def become_the_client(request, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["folder"])
    os.sched_setaffinity(0, request["cpus"])
    os.environ.clear()
    os.environb.update(entry.split(b"=", 1) for entry in request["environment"].split(b"\0") if entry)
    # Python has changed these at its start. It also ignores SIGXFSZ, but so does graft's main.
    locale.setlocale(locale.LC_ALL, "C")
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)


def pass_on_signals(client, job):
    """The job gets them from its parent, as it would from mpirun, and does not outlive its client."""
    with suppress(ConnectionError):
        while number := client.recv(1):
            os.kill(job, number[0])
    os.kill(job, signal.SIGKILL)


def run_job(client, run_command_line):
    size, streams, _, _ = socket.recv_fds(client, 4, 3)
    request = marshal.loads(client.recv(int.from_bytes(size), socket.MSG_WAITALL))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    job = os.fork()
    if job == 0:
        client.close()
        become_the_client(request, streams)
        words = [b"graft", *request["arguments"]]
        process = ctypes.CDLL(None)
        cut_exit_short(process)
        process.exit(run_command_line(len(words), (ctypes.c_char_p * (len(words) + 1))(*words)))
    threading.Thread(target=pass_on_signals, args=(client, job), daemon=True).start()
    # The job is not reaped, so its number stays its own for as long as signals may go to it.
    end = os.waitid(os.P_PID, job, os.WEXITED | os.WNOWAIT)
    with suppress(ConnectionError):  # mpirun kills the other ranks when one has failed
        client.send(bytes([end.si_code == os.CLD_EXITED, end.si_status]))


def serve(library, listener):
    run_command_line = ctypes.CDLL(library, os.RTLD_GLOBAL | os.RTLD_LAZY)[RUN_COMMAND_LINE]
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if os.fork() == 0:
                listener.close()
                run_job(client, run_command_line)
                os._exit(0)


if __name__ == "__main__":
    serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2])))
