/* Bodies that attract each other, summed directly with OpenMP. It has no MPI.
 *
 *   gravity steps=N [OPTION=NUMBER]...
 *
 *   energy=N   compute the potential energy N times a step; with blocks=1, in one block of rows a thread,
 *              although the rows are those of a triangle
 *   nearest=1  find the closest pair in every step; with alone=1, on one thread
 *   timers=1   ask the kernel for the CPU time after every few pairs
 *   table=N    first tabulate a profile with N terms; with cache=1, keep it in a file for the next run
 */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <sys/resource.h>

#include "options.h"

enum { BODIES = 2048, TILE = 64, ENTRIES = 4096 };
static const double SOFTENING = 1e-3, TIME_STEP = 1e-6;

typedef struct {
    double x, y, z;
} Vector;

static Vector *position, *velocity;
static double profile[ENTRIES];

static double distance_squared(const Vector *a, const Vector *b) {
    double x = a->x - b->x, y = a->y - b->y, z = a->z - b->z;
    return x * x + y * y + z * z + SOFTENING;
}

static double cpu_seconds(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_utime.tv_sec + 1e-6 * usage.ru_utime.tv_usec;
}

/* Returns the last reading of the timer. */
static double accelerate(int timers) {
    double seconds = 0;
#pragma omp parallel for schedule(dynamic, 16) reduction(max : seconds)
    for (int i = 0; i < BODIES; i++) {
        Vector here = position[i], pull = {0, 0, 0};
        for (int tile = 0; tile < BODIES; tile += TILE) {
            for (int j = tile; j < tile + TILE; j++) {
                double squared = distance_squared(&here, &position[j]);
                double strength = TIME_STEP / (squared * sqrt(squared));
                pull.x += strength * (position[j].x - here.x);
                pull.y += strength * (position[j].y - here.y);
                pull.z += strength * (position[j].z - here.z);
            }
            if (timers) seconds = cpu_seconds();
        }
        velocity[i].x += pull.x, velocity[i].y += pull.y, velocity[i].z += pull.z;
    }
    return seconds;
}

static void move(void) {
    for (int i = 0; i < BODIES; i++) {
        position[i].x += TIME_STEP * velocity[i].x;
        position[i].y += TIME_STEP * velocity[i].y;
        position[i].z += TIME_STEP * velocity[i].z;
    }
}

static double potential_energy(int chunk) {
    double energy = 0;
#pragma omp parallel for schedule(static, chunk) reduction(+ : energy)
    for (int i = 0; i < BODIES; i++)
        for (int j = 0; j < i; j++) energy -= 1 / sqrt(distance_squared(&position[i], &position[j]));
    return energy;
}

static double nearest_to(int i) {
    double least = INFINITY;
    for (int j = 0; j < BODIES; j++)
        if (j != i) least = fmin(least, sqrt(distance_squared(&position[i], &position[j])));
    return least;
}

static double nearest_pair(int alone) {
    double least = INFINITY;
    if (alone) {
        for (int i = 0; i < BODIES; i++) least = fmin(least, nearest_to(i));
    } else {
#pragma omp parallel for schedule(dynamic, 16) reduction(min : least)
        for (int i = 0; i < BODIES; i++) least = fmin(least, nearest_to(i));
    }
    return least;
}

static void tabulate_profile(int terms, int cache) {
    FILE *file = cache ? fopen("profile.cache", "r") : NULL;
    if (file) {
        size_t count = fread(profile, sizeof profile, 1, file);
        fclose(file);
        if (count == 1) return;
    }
#pragma omp parallel for schedule(dynamic, 16)
    for (int i = 0; i < ENTRIES; i++) {
        double sum = 0;
        for (int k = 1; k <= terms; k++) sum += sin(1e-4 * k * i) / k;
        profile[i] = sum;
    }
    if (cache && (file = fopen("profile.cache", "w"))) {
        fwrite(profile, sizeof profile, 1, file);
        fclose(file);
    }
}

int main(int argc, char **argv) {
    (void)argc;
    int steps = option(argv, "steps", 100), timers = option(argv, "timers", 0);
    int energies = option(argv, "energy", 0), nearest = option(argv, "nearest", 0);
    int chunk = option(argv, "blocks", 0) ? BODIES / omp_get_max_threads() : 8;
    int alone = option(argv, "alone", 0);
    position = calloc(BODIES, sizeof(Vector)), velocity = calloc(BODIES, sizeof(Vector));
    if (!position || !velocity) return 1;
    tabulate_profile(option(argv, "table", 0), option(argv, "cache", 0));
    for (int i = 0; i < BODIES; i++) position[i] = (Vector){drand48() + profile[i], drand48(), drand48()};

    double energy = 0, least = 0, seconds = 0;
    for (int step = 0; step < steps; step++) {
        seconds = accelerate(timers);
        move();
        for (int k = 0; k < energies; k++) energy = potential_energy(chunk);
        if (nearest) least = nearest_pair(alone);
    }
    printf("x %g, energy %g, nearest %g, timer %g\n", position[0].x, energy, least, seconds);
    free(position), free(velocity);
}
