! The mix of calls in loops.c, through the Fortran binding. Prints the median block's nanoseconds per call.
program loops
  use mpi
  implicit none
  integer, parameter :: blocks = 201, repeats = 1000
  integer :: block, i, request, error
  character(8) :: seconds
  double precision :: got = 0, sent = 0, start, times(blocks)

  call MPI_Init(error)
  call get_command_argument(1, seconds)
  read (seconds, *) i
  call sleep(i)
  do block = 1, blocks
    start = MPI_Wtime()
    do i = 1, repeats
      call MPI_Irecv(got, 1, MPI_DOUBLE_PRECISION, 0, 1, MPI_COMM_WORLD, request, error)
      call MPI_Send(sent, 1, MPI_DOUBLE_PRECISION, 0, 1, MPI_COMM_WORLD, error)
      call MPI_Wait(request, MPI_STATUS_IGNORE, error)
      call MPI_Allreduce(sent, got, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    end do
    times(block) = (MPI_Wtime() - start) * 1d9 / repeats / 4
  end do
  print '(a, f0.3)', 'ns call ', minval(times, [(2 * count(times <= times(i)) > blocks, i = 1, blocks)])
  call MPI_Finalize(error)
end program
