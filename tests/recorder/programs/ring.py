"""Comments give each line's calls and bytes on one rank."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
other = 1 - world.rank
sent, got = array("d", [1] * 3), array("d", [0] * 8)


def reduce():
    world.Allreduce(MPI.IN_PLACE, got)  # MPI_Allreduce 100 6400


for _ in range(50):
    request = world.Irecv(got, other)  # MPI_Irecv 50 0
    world.Send(sent, other)  # MPI_Send 50 1200
    request.Wait()  # MPI_Wait 50 0
    reduce()  # first caller
    reduce()  # second caller
