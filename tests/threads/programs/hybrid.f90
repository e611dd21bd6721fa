! The plain form of hybrid.c, with the same arguments and output.
program hybrid
  use mpi
  use omp_lib
  implicit none
  integer :: i, error, provided
  double precision :: given(4), done(0:1), start, elapsed, serial = 0, all = 0, slower = 0
  character(20) :: word
  do i = 1, 4
    call get_command_argument(i, word)
    read (word, *) given(i)
  end do
  i = omp_get_max_threads()
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, error)
  start = omp_get_wtime()
  do i = 1, int(given(1))
    serial = serial + work(given(2))
    !$omp parallel num_threads(2) ! the region
    done(omp_get_thread_num()) = work(given(3 + omp_get_thread_num()))
    !$omp end parallel
    all = all + sum(done)
    slower = slower + maxval(done)
    call MPI_Barrier(MPI_COMM_WORLD, error)
  end do
  elapsed = omp_get_wtime() - start
  call MPI_Finalize(error)
  print '(4f12.6)', all + serial, slower, serial, elapsed
contains
  double precision function work(ms)
    double precision, intent(in) :: ms
    double precision :: began
    began = omp_get_wtime()
    work = 0
    do while (work < ms / 1000)
      work = omp_get_wtime() - began
    end do
  end function
end program
