"""The mix of calls in loops.c, through mpi4py."""

from array import array

from mpi4py import MPI

REPEATS = 50_000
world, got, sent = MPI.COMM_WORLD, array("d", [0]), array("d", [0])


def calls():
    request = world.Irecv(got, 0, 1)
    world.Send(sent, 0, 1)
    request.Wait()
    world.Allreduce(sent, got)


for repeat in range(-REPEATS // 10, REPEATS):
    if repeat == 0:
        start = MPI.Wtime()
    calls()
print("ns call", (MPI.Wtime() - start) * 1e9 / REPEATS / 4)
