subroutine smooth(to, from, rows, columns) bind(c)
  integer :: rows, columns, row, column
  double precision :: to(rows, columns), from(rows, columns)
  do column = 2, columns - 1
    do row = 2, rows - 1
      to(row, column) = (from(row - 1, column) + from(row + 1, column) + from(row, column - 1) + from(row, column + 1)) / 4
    end do
  end do
  to(1, :) = from(1, :)
end subroutine
