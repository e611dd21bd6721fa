! Pi by the midpoint rule, over and over. Rank 0 also does a serial part, which the others wait for.
!
!   mpifort -g -O2 -o pi pi.f90 && mpirun -n 2 onlinetrace-run ./pi [ROUNDS]
program pi
  use mpi_f08
  implicit none
  integer, parameter :: points = 4000000
  integer :: rank, ranks, round, rounds
  double precision :: part, total
  character(16) :: argument

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  rounds = 2000
  call get_command_argument(1, argument)
  if (argument /= '') read (argument, *) rounds

  do round = 1, rounds
    part = midpoints(rank + 1, ranks, points + round)
    call MPI_Reduce(part, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, MPI_COMM_WORLD)
    if (rank == 0) total = (total + midpoints(1, 1, points / 8 + round)) / 2
    call MPI_Bcast(total, 1, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD)
  end do
  if (rank == 0) print '(a, f12.10)', 'pi is about ', total
  call MPI_Finalize()

contains

  double precision function midpoints(first, stride, count)
    integer, intent(in) :: first, stride, count
    integer :: i
    midpoints = 0
    do i = first, count, stride
      midpoints = midpoints + 4 / (1 + ((i - 0.5d0) / count)**2) / count
    end do
  end function
end program
