module solver
  interface
    subroutine probe() bind(c)
    end subroutine
  end interface
contains
  subroutine exchange()
    call probe() ! exchange
  end subroutine
end module

program solve
  use solver
  call exchange() ! calls exchange
  call probe() ! direct
end program
