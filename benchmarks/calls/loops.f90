! The mix of calls in loops.c, through the Fortran binding.
program loops
  use mpi
  implicit none
  integer, parameter :: repeats = 200000
  integer :: i, request, error
  double precision :: got = 0, sent = 0, start = 0

  call MPI_Init(error)
  do i = -repeats / 10, repeats - 1
    if (i == 0) start = MPI_Wtime()
    call MPI_Irecv(got, 1, MPI_DOUBLE_PRECISION, 0, 1, MPI_COMM_WORLD, request, error)
    call MPI_Send(sent, 1, MPI_DOUBLE_PRECISION, 0, 1, MPI_COMM_WORLD, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Allreduce(sent, got, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  end do
  print '(a, f0.3)', 'ns call ', (MPI_Wtime() - start) * 1d9 / repeats / 4
  call MPI_Finalize(error)
end program
