! Waves on a periodic membrane, whose columns are divided between two ranks.
!
!   wave steps=N [OPTION=NUMBER]...
!
!   first=PERCENT  rank 0's part of the columns
!   save=N         write the field every N steps: in binary, or with text=1 as text
!   sums=1         add up a column over the ranks in every step; with singly=1, in one call for each value
!   filter=N       smooth the field with a dense matrix every N steps
module membrane
  use mpi
  implicit none
  integer, parameter :: dp = kind(1d0), rows = 800, all_columns = 800
  integer :: rank, columns, error
contains
  subroutine swap_edges(u)
    real(dp), intent(inout) :: u(rows, 0:columns + 1)
    call MPI_Sendrecv(u(1, 1), rows, MPI_DOUBLE_PRECISION, 1 - rank, 0, u(1, columns + 1), rows, &
                      MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    call MPI_Sendrecv(u(1, columns), rows, MPI_DOUBLE_PRECISION, 1 - rank, 1, u(1, 0), rows, &
                      MPI_DOUBLE_PRECISION, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end subroutine

  subroutine propagate(u, v)
    real(dp), intent(inout) :: u(rows, 0:columns + 1), v(rows, columns)
    integer :: i, j
    do j = 1, columns
      do i = 2, rows - 1
        v(i, j) = v(i, j) + 0.1_dp*(u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1) - 4*u(i, j)) &
                  - 0.01_dp*u(i, j)/(1 + u(i, j)**2)
      end do
    end do
    u(:, 1:columns) = u(:, 1:columns) + v
  end subroutine

  subroutine sum_profile(column, total, piece)
    real(dp), intent(in) :: column(rows)
    real(dp), intent(out) :: total(rows)
    integer, intent(in) :: piece
    integer :: i
    do i = 1, rows, piece
      call MPI_Allreduce(column(i), total(i), piece, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    end do
  end subroutine

  subroutine smooth(u, weights, work)
    real(dp), intent(inout) :: u(rows, columns)
    real(dp), intent(in) :: weights(rows, rows)
    real(dp), intent(out) :: work(rows, columns)
    external :: dgemm
    call dgemm('N', 'N', rows, columns, rows, 1.0_dp, weights, rows, u, rows, 0.0_dp, work, rows)
    u = 0.99_dp*u + 0.01_dp*work
  end subroutine

  subroutine write_snapshot(unit, u, text)
    integer, intent(in) :: unit
    real(dp), intent(in) :: u(rows, columns)
    logical, intent(in) :: text
    if (text) then
      write (unit, '(4es24.15)') u
    else
      write (unit) u
    end if
  end subroutine
end module

program wave
  use membrane
  implicit none
  integer :: steps = 100, first = 50, save = 0, text = 0, sums = 0, singly = 0, filter = 0
  namelist /options/ steps, first, save, text, sums, singly, filter
  character(500) :: line
  real(dp), allocatable :: u(:, :), v(:, :), weights(:, :), work(:, :)
  real(dp) :: total(rows) = 0
  integer :: i, j, step, unit

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call get_command(line)
  line = '&options '//trim(line(index(line, ' '):))//' /'
  read (line, options)
  columns = all_columns*first/100
  if (rank == 1) columns = all_columns - columns
  allocate (u(rows, 0:columns + 1), v(rows, columns), work(rows, columns), weights(rows, rows), source=0.0_dp)
  do concurrent(i=1:rows, j=1:columns)
    u(i, j) = 0.01_dp*mod(7*i + 13*j, 101) - 0.5_dp
  end do
  do concurrent(i=1:rows, j=1:rows)
    weights(i, j) = 0.3_dp/(1 + (i - j)**2)
  end do
  if (save > 0) open (newunit=unit, file='snapshots'//achar(iachar('0') + rank)//'.out', access='stream', &
                      form=trim(merge('formatted  ', 'unformatted', text == 1)))

  do step = 1, steps
    call swap_edges(u)
    call propagate(u, v)
    if (sums == 1) call sum_profile(u(:, 1), total, merge(1, rows, singly == 1))
    if (due(filter)) call smooth(u(:, 1:columns), weights, work)
    if (due(save)) call write_snapshot(unit, u(:, 1:columns), text == 1)
  end do
  if (rank == 0) print *, u(rows/2, 1), total(rows/2)
  call MPI_Finalize(error)
contains
  logical function due(every)
    integer, intent(in) :: every
    due = every > 0 .and. mod(step, max(every, 1)) == 0
  end function
end program
