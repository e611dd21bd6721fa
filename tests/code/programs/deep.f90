! The same as deep.c, with wrappers in a module.
module layers
  use mpi
  implicit none
  double precision, volatile :: sink = 0
contains
  subroutine backend(x)
    double precision :: x
    integer :: error
    call MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    if (error /= 0) stop 1
  end subroutine
  subroutine dispatch(x)
    double precision :: x
    call backend(x)
    sink = sink + 1
  end subroutine
  subroutine reduce(x)
    double precision :: x
    call dispatch(x)
    sink = sink + 1
  end subroutine
end module

module physics
  use layers
  implicit none
contains
  subroutine force(rank)
    integer :: rank, k
    double precision :: began, now
    call cpu_time(began)
    now = began
    do while (now < began + merge(16.5d-3, 3.3d-3, rank > 0))
      do k = 1, 5000; sink = sink + k; end do ! FORCE
      call cpu_time(now)
    end do
  end subroutine
  subroutine move()
    integer :: k
    double precision :: began, now
    call cpu_time(began)
    now = began
    do while (now < began + 3.3d-3)
      do k = 1, 5000; sink = sink + k; end do
      call cpu_time(now)
    end do
  end subroutine
  subroutine step(rank)
    integer :: rank
    double precision :: x
    x = 0
    call force(rank)
    call reduce(x) ! WAIT
    call move()
    call reduce(x)
    sink = sink + 1
  end subroutine
end module

program deep
  use physics
  implicit none
  integer :: rank, error, i, iterations
  character(16) :: text
  call get_command_argument(1, text)
  read (text, *) iterations
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  do i = 1, iterations
    call step(rank)
  end do
  call MPI_Finalize(error)
end program
