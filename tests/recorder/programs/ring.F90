! The same calls through each of the three bindings. Comments give each line's calls and bytes on one rank.
program ring
#if defined F08
  use mpi_f08
#elif defined MODULE
  use mpi
#endif
  implicit none
#if !defined F08 && !defined MODULE
  include 'mpif.h'
#endif
#ifdef F08
  type(MPI_Request) :: requests(2)
#else
  integer :: requests(2)
#endif
  integer :: rank, i, error
  double precision :: sent(8) = 1, got(8)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  do i = 1, 50
    call MPI_Irecv(got, 8, MPI_DOUBLE_PRECISION, 1 - rank, 1, MPI_COMM_WORLD, requests(1), error) ! 50 0
    call MPI_Isend(sent, 3, MPI_DOUBLE_PRECISION, 1 - rank, 1, MPI_COMM_WORLD, requests(2), error) ! 50 1200
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error) ! 50 0
    call MPI_Allreduce(MPI_IN_PLACE, got, 2, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, error) ! 50 800
    call MPI_Allreduce(MPI_IN_PLACE, got, 1, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, error) ! 50 400
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, got, 4, MPI_DOUBLE_PRECISION, MPI_COMM_WORLD, error) ! 50 1600
  end do
  call MPI_Finalize(error)
end program
