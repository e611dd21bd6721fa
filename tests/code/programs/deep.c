/* Every MPI call goes through four frames of wrappers. On 2 ranks, force() has 75% of the compute time and move()
   25%, and rank 0 waits for rank 1's force() at the line marked WAIT. The work is paced by the CPU's clock.
   No step lasts a whole number of the sampler's periods, or the samples would always fall at the same points in it.

   [FORCE_SPEED=FACTOR] deep ITERATIONS

   With -DLIBRARY this is the wrappers alone, and with -DLINKED the rest. */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

#ifndef KEPT
#define KEPT __attribute__((noinline))
#endif
static volatile double sink;
void reduce(double *x);

#ifndef LINKED
KEPT static void backend(double *x) { MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); sink++; }
KEPT static void dispatch(double *x) { backend(x); sink++; }
KEPT static void checked(double *x) { dispatch(x); sink++; }
KEPT void reduce(double *x) { checked(x); sink++; }
#endif

#ifndef LIBRARY
static double speed = 1;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}
#define WORK(us) for (double end = now() + (us); now() < end;) for (int k = 0; k < 5000; k++) sink += k

__attribute__((noinline)) static void force(int rank) { WORK((rank ? 16500 : 3300) / speed); /* FORCE */ }
__attribute__((noinline)) static void move(void) { WORK(3300); }

__attribute__((noinline)) static void step(int rank) {
    double x = 0;
    force(rank);
    reduce(&x); /* WAIT */
    move();
    reduce(&x);
    sink++;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (getenv("FORCE_SPEED")) speed = atof(getenv("FORCE_SPEED"));
    for (int i = atoi(argv[1]); i; i--) step(rank);
    return MPI_Finalize();
}
#endif
