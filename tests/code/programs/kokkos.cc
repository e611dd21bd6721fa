// Counts the fences that 100 regions cause. With OWN_PROFILER, it also counts the regions by a callback of its own.
#include <Kokkos_Core.hpp>
#include <mpi.h>

#include <cstdio>
#include <cstdlib>

static int fences, regions;

// Kokkos 3.4 has no callback for fences, so this stands in for its library's function.
void Kokkos::fence() { fences++; }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    // It also knows its tool's variable only by the older name.
    if (const char *tool = getenv("KOKKOS_TOOLS_LIBS")) setenv("KOKKOS_PROFILE_LIBRARY", tool, 1);
#ifdef OWN_PROFILER
    Kokkos::Tools::Experimental::set_push_region_callback([](const char *) { regions++; });
#endif
    Kokkos::initialize(argc, argv);
    fences = 0;
    for (int i = 0; i < 100; i++) Kokkos::Profiling::pushRegion("step"), Kokkos::Profiling::popRegion();
    printf("%d fences, %d regions\n", fences, regions);
    Kokkos::finalize();
    return MPI_Finalize();
}
