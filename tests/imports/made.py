"""Small traces whose answers are known by construction."""

import json
from pathlib import Path

import onlinetrace
from onlinetrace.frontend.importing import import_trace
from tests.support.settings import configured

MS = 1_000_000
PCF = """STATES
1    Running
12   I/O

EVENT_TYPE
9   50000001    MPI Point-to-point
VALUES
1   MPI_Send
2   MPI_Recv

EVENT_TYPE
9   50000002    MPI Collective Comm
VALUES
10   MPI_Allreduce

EVENT_TYPE
7  42000050 PAPI_TOT_INS [Instr completed]
7  42000059 PAPI_TOT_CYC [Total cycles]

EVENT_TYPE
0    70000001    Caller at level 1
VALUES
3 __solver..xchange [__solver_MOD_exchange]

EVENT_TYPE
0    80000001    Caller line at level 1
VALUES
3 41 (solver.F90, ocean)
4 57 (solver.F90, ocean)
"""


def imported(folder, *files, **settings):
    output = Path(folder) / f"run{len(list(Path(folder).glob('run*')))}"
    import_trace(list(files), output, configured(**settings), lambda share: None)
    assert "ERROR" not in (output / "log").read_text()
    return onlinetrace.open(output)


def warning_codes(report):
    return {warning["code"] for warning in report["warnings"]}


def message_of(report, code):
    (message,) = (warning["message"] for warning in report["warnings"] if warning["code"] == code)
    return message


def ring(works, size=4096):
    """The text of a .prv. `works` has each rank's nanoseconds in each step, at two instructions a cycle.

    A step is that work, a message to the next rank, and an all-reduce. The calls take 1 us beyond their waiting.
    """
    ranks, now, lines = len(works[0]), 0, []

    def call(rank, start, end, kind, value, state, more=""):
        head = f"{rank + 1}:1:{rank + 1}:1"
        lines.append((start, f"1:{head}:{start}:{end}:{state}"))
        lines.append((start, f"2:{head}:{start}:{kind}:{value}{more}"))
        lines.append((end, f"2:{head}:{end}:{kind}:0:42000050:7:42000059:9"))

    for step in works:
        sent = [now + work for work in step]
        received = [max(sent[rank] + 1000, sent[rank - 1]) + 1000 for rank in range(ranks)]
        end = max(received) + 1000
        for rank, work in enumerate(step):
            peer, head = (rank + 1) % ranks, f"{rank + 1}:1:{rank + 1}:1"
            lines.append((now, f"1:{head}:{now}:{sent[rank]}:1"))
            counts = f":42000050:{2 * work}:42000059:{work}:70000001:3:80000001:3"
            call(rank, sent[rank], sent[rank] + 1000, 50000001, 1, 4, counts)
            ends = f"{sent[rank]}:{sent[rank] + 1000}:{peer + 1}:1:{peer + 1}:1:{sent[peer] + 1000}:{received[peer]}"
            lines.append((sent[rank], f"3:{head}:{ends}:{size}:5"))
            call(rank, sent[rank] + 1000, received[rank], 50000001, 2, 3)
            call(rank, received[rank], end, 50000002, 10, 13, ":50100001:8:50100004:1:70000001:3:80000001:4")
        now = end
    tasks = ",".join(["1:1"] * ranks)
    head = [f"#Paraver (01/02/2026 at 10:00):{now}_ns:1({ranks}):1:{ranks}({tasks}),1"]
    head.append(f"c:1:1:{ranks}:{':'.join(str(rank + 1) for rank in range(ranks))}")
    return "\n".join([*head, *(line for _, line in sorted(lines, key=lambda line: line[0])), ""])


def save_paraver(folder, text):
    (folder / "ocean.pcf").write_text(PCF)
    (folder / "ocean.prv").write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / "ocean.prv"


class Profile:
    """One rank's, with times in microseconds."""

    def __init__(self, rank=0, size=1):
        self.fields, self.events = {"distributedInfo": {"rank": rank, "world_size": size}}, []

    def add(self, cat, name, start, length, **args):
        self.events.append(
            {
                "ph": "X",
                "cat": cat,
                "name": name,
                "pid": 1,
                "tid": 1,
                "ts": start,
                "dur": length,
                "args": args,
            }
        )
        return len(self.events)

    def call(self, name, start, length=5):
        return self.add("cuda_runtime", name, start, length, correlation=len(self.events) + 1, stream="0x0")

    def launch(self, name, called, start, length, stream=7, cat="kernel", **args):
        correlation = self.call("cudaLaunchKernel", called)
        self.add(cat, name, start, length, correlation=correlation, device=0, stream=stream, **args)

    def text(self, **options):
        return json.dumps({"schemaVersion": 1, "traceEvents": self.events, **self.fields}, **options)

    def save(self, folder):
        path = folder / f"rank{self.fields['distributedInfo']['rank']}.json"
        path.write_text(self.text(indent=1))
        return path
