/* Uses OpenMP, and refers to CUDA as a program with kernels does. */
#include <mpi.h>

extern int cudaLaunchKernel(void) __attribute__((weak));

int main(int argc, char **argv) {
    int threads = 0;
    MPI_Init(&argc, &argv);
#pragma omp parallel reduction(+ : threads)
    threads++;
    if (cudaLaunchKernel) cudaLaunchKernel();
    MPI_Finalize();
    return !threads;
}
