// A reaction-diffusion solver with eight ordinary flaws. -DFIX=MASK mends those whose bits are set.
//     1  smooth() walks down the columns of a row-major grid.
//     2  norm() is hot because log_progress() calls it 12 times a step; converged() needs it once.
//     4  limit() allocates and frees a vector for each cell.
//     8  react() calls pow() for a cube, which also stops vectorising.
//    16  checksum() runs only in a std::thread that the main thread joins at once, and goes bit by bit.
//    32  save() makes one write() for each value.
//    64  exchange() sends one message for each value.
//   128  histogram() runs only in the team's last thread, and searches its bins linearly.
// mpicxx -g -O3 -fopenmp -DFIX=0 solver.cpp -o solver; OMP_NUM_THREADS=1 mpirun -n 2 ./solver [STEPS]
#include <fcntl.h>
#include <mpi.h>
#include <omp.h>
#include <unistd.h>
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>
#define NOINLINE __attribute__((noipa))
constexpr int NX = 4096, NY = 128, HALO = 4;
using Grid = std::vector<double>;
static int rank, size;

NOINLINE static void exchange(Grid &u) {
    int up = (rank + 1) % size, down = (rank + size - 1) % size;
    int piece = FIX & 64 ? HALO * NX : 1;
    for (int i = 0; i < HALO * NX; i += piece) {
        MPI_Sendrecv(&u[(NY - 2 * HALO) * NX + i], piece, MPI_DOUBLE, up, 0, &u[i], piece, MPI_DOUBLE, down, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

NOINLINE static void smooth(const double *__restrict u, double *__restrict v) {
#if FIX & 1
#pragma omp parallel for
    for (int j = 1; j < NY - 1; j++)
        for (int i = 1; i < NX - 1; i++)
#else
#pragma omp parallel for
    for (int i = 1; i < NX - 1; i++)
        for (int j = 1; j < NY - 1; j++)
#endif
            v[j * NX + i] = 0.25 * (u[j * NX + i - 1] + u[j * NX + i + 1] + u[(j - 1) * NX + i] + u[(j + 1) * NX + i]);
}

NOINLINE static void react(double *v) {
#pragma omp parallel for
    for (int k = 0; k < NX * NY; k++) {
        double cube = FIX & 8 ? v[k] * v[k] * v[k] : std::pow(v[k], 3.0);
        v[k] += 0.01 * (v[k] - cube);
    }
}

NOINLINE static double median(const double *w) {
    return std::max(std::min(w[0], w[1]), std::min(std::max(w[0], w[1]), w[2]));
}

NOINLINE static void limit(const double *v, double *u) {
#pragma omp parallel for
    for (int k = 1; k < NX * NY - 1; k++) {
#if FIX & 4
        u[k] = median(v + k - 1);
#else
        std::vector<double> window(v + k - 1, v + k + 2);
        u[k] = median(window.data());
#endif
    }
}

NOINLINE static double norm(const Grid &u) {
    double sum = 0;
    for (double x : u) sum += x * x;
    return std::sqrt(sum);
}

NOINLINE static double log_progress(const Grid &u) {
    double once = FIX & 2 ? norm(u) : 0, shown = 0;
    for (int probe = 0; probe < 12; probe++) shown += u[(probe + 9) * NX + 9] / (FIX & 2 ? once : norm(u));
    return shown;
}

NOINLINE static bool converged(const Grid &u) {
    double mine = norm(u), all;
    MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return all < 1e-12;
}

NOINLINE static void checksum(const Grid *u, unsigned *out) {
    unsigned table[256], crc = ~0u;
    auto shift = [](unsigned c) { for (int b = 0; b < 8; b++) c = c >> 1 ^ (0xEDB88320 & -(c & 1)); return c; };
    for (unsigned i = 0; i < 256; i++) table[i] = shift(i);
    auto bytes = (const unsigned char *)u->data();
    for (int i = 0; i < NX * NY * 3 / 2; i++) crc = FIX & 16 ? table[(crc ^ bytes[i]) & 255] ^ crc >> 8 : shift(crc ^ bytes[i]);
    *out = crc;
}

NOINLINE static void histogram(const Grid &u, long *bins) {
    for (int k = 0; k < NX * NY; k += 16) {
        int bin = FIX & 128 ? std::min(255, int(u[k] * 256)) : 0;
        if (!(FIX & 128)) while (bin < 255 && u[k] >= (bin + 1) / 256.0) bin++;
        bins[bin]++;
    }
}

NOINLINE static void extremes(const Grid &u, double *top) { *top = *std::max_element(u.begin(), u.begin() + 32 * NX); }

NOINLINE static void diagnose(const Grid &u, long *bins, double *top) {
#pragma omp parallel
    {
        if (omp_get_thread_num() == 0) extremes(u, top);
        if (omp_get_thread_num() == omp_get_num_threads() - 1) histogram(u, bins);
    }
}

NOINLINE static void save(int file, const Grid &u) {
    int piece = FIX & 32 ? 2 * NX : 1;
    for (int i = 0; i < 2 * NX; i += piece)
        if (write(file, &u[NY / 2 * NX + i], 8 * piece) < 0) std::abort();
}

int main(int argc, char **argv) {
    int provided, steps = argc > 1 ? std::atoi(argv[1]) : 150;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    Grid u(NX * NY), v(NX * NY, 0.5);
    for (int k = 0; k < NX * NY; k++) u[k] = 0.5 + 0.4 * std::sin(0.001 * k);
    int file = open(("slice-" + std::to_string(rank) + ".bin").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
    long bins[256] = {};
    unsigned crc = 0;
    double shown = 0, top = 0, start = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        exchange(u);
        smooth(u.data(), v.data());
        react(v.data());
        limit(v.data(), u.data());
        shown += log_progress(u);
        diagnose(u, bins, &top);
        std::thread(checksum, &u, &crc).join();
        save(file, u);
        if (converged(u)) break;
    }
    if (rank == 0) std::printf("%.6f %.6f in %.2f s\n", shown, top, MPI_Wtime() - start);
    close(file);
    MPI_Finalize();
}
