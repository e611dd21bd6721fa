"""onlinetrace-agent. The keeper starts it with the host's socket open; users never do."""

import gc
import os
import resource
import socket
import sys

from onlinetrace import notify
from onlinetrace.agent.door import Door
from onlinetrace.agent.process import LISTENER_FD, Heartbeat
from onlinetrace.agent.reception import Reception
from onlinetrace.agent.trouble import survived


def main() -> None:
    try:
        listener = socket.socket(fileno=LISTENER_FD)
    except OSError:
        notify.say("onlinetrace-run starts the agent by itself. Use: mpirun onlinetrace-run PROGRAM")
        sys.exit(2)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # three for each rank
    reception = Reception(Door(listener))
    with survived("its main loop, and gives up"):
        _serve(reception)
    if reception.front_end:
        reception.front_end.kill()
    reception.door.close()
    os._exit(0)  # the launcher is waiting, and tidying the interpreter takes time


def _serve(reception: Reception) -> None:
    heartbeat = Heartbeat()
    if hello := reception.wait_for_mpi(heartbeat):
        from onlinetrace.agent import loop

        gc.freeze()
        loop.serve(reception, hello, heartbeat)
    elif reception.job and 0 in reception.launched and not reception.explained:
        notify.say(
            f"{reception.job.command[0]} ended before any call of MPI_Init was seen. Nothing was kept."
        )
