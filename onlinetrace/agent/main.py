"""onlinetrace-agent. The supervisor starts it with the host's socket open; users never do."""

import os
import socket
import sys

from onlinetrace import notify
from onlinetrace.agent.imports import Imports
from onlinetrace.agent.process import LISTENER_FD, STARTING_FD, Heartbeat
from onlinetrace.agent.rank_socket import RankSocket
from onlinetrace.agent.reception import Reception
from onlinetrace.agent.trouble import survived


def main() -> None:
    try:
        listener = socket.socket(fileno=LISTENER_FD)
    except OSError:
        notify.say("onlinetrace-run starts the agent by itself. Use: mpirun onlinetrace-run PROGRAM")
        sys.exit(2)
    os.close(STARTING_FD)
    reception = Reception(RankSocket(listener))
    with survived("its main loop, and gives up"):
        _serve(reception)
    if reception.front_end:
        reception.front_end.kill()
    reception.rank_socket.close()
    os._exit(0)  # the launcher is waiting, and tidying the interpreter takes time


def _serve(reception: Reception) -> None:
    heartbeat = Heartbeat()
    imports = Imports(lambda: 0 in reception.launched)
    hello = reception.wait_for_mpi(heartbeat, imports.load_one)
    if not hello:
        reception.say_nothing_was_kept()
        return
    imports.load_rest()
    from onlinetrace.agent.succession import Succession

    Succession(reception, heartbeat, imports.cpu_before).serve(hello)
