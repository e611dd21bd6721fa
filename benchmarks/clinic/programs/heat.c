/* Reaction and diffusion on a periodic grid, whose rows are divided between two ranks.
 *
 *   heat steps=N [rows=1000] [OPTION=NUMBER]...
 *
 *   first=PERCENT  rank 0's part of the rows
 *   save=N         write the field every N steps: in binary, or with text=1 as text, or with unbuffered=1
 *                  in one system call for each value
 *   entropy=N      compute the entropy every N steps; with gather=1, rank 0 does so for both ranks
 *   singly=1       send the halo in one message for each value
 *   poll=1         sleep between tests for the halo
 *   turns=1        wait for the previous rank's new row before starting
 *   allocate=1     allocate the new field in every step
 */
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#include "options.h"

enum { COLUMNS = 1000 };
typedef double Row[COLUMNS];

static int rank, other;
static int rows; /* this rank's; rows 0 and rows + 1 of a field are its halo */

static Row *new_field(int count) {
    Row *field = calloc(count + 2, sizeof(Row));
    if (!field) MPI_Abort(MPI_COMM_WORLD, 1);
    return field;
}

static void exchange_halo(Row *u, int piece) {
    for (int j = 0; j < COLUMNS; j += piece) {
        MPI_Sendrecv(&u[1][j], piece, MPI_DOUBLE, other, 0, &u[rows + 1][j], piece, MPI_DOUBLE, other, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&u[rows][j], piece, MPI_DOUBLE, other, 1, &u[0][j], piece, MPI_DOUBLE, other, 1,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void poll_for_halo(Row *u) {
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(u[rows + 1], COLUMNS, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(u[0], COLUMNS, MPI_DOUBLE, other, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(u[1], COLUMNS, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(u[rows], COLUMNS, MPI_DOUBLE, other, 1, MPI_COMM_WORLD, &requests[3]);
    for (int done = 0; !done;) {
        usleep(500);
        MPI_Testall(4, requests, &done, statuses);
    }
}

static void relax(Row *restrict u, Row *restrict next) {
    for (int i = 1; i <= rows; i++) {
        next[i][0] = next[i][COLUMNS - 1] = 0.5;
        for (int j = 1; j < COLUMNS - 1; j++) {
            double here = u[i][j], around = u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1];
            next[i][j] = here + 0.2 * (around - 4 * here) + 1e-4 * here * (1 - here) / (1 + here);
        }
    }
}

static void relax_in_turn(Row *u, Row *next) {
    if (rank == 1) MPI_Recv(u[0], COLUMNS, MPI_DOUBLE, other, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    relax(u, next);
    if (rank == 0) MPI_Send(next[rows], COLUMNS, MPI_DOUBLE, other, 2, MPI_COMM_WORLD);
}

static double entropy_of(Row *u, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < COLUMNS; j++)
            for (double order = 1.25; order < 3; order += 0.5) sum -= pow(u[i][j], order) * log(u[i][j]);
    return sum;
}

/* `whole` has room for both ranks' rows, which must be as many. If it is null, each rank sums its own. */
static double measure_entropy(Row *u, Row *whole) {
    double entropy = 0;
    if (whole) {
        MPI_Gather(u[1], rows * COLUMNS, MPI_DOUBLE, whole, rows * COLUMNS, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        if (rank == 0) entropy = entropy_of(whole, 2 * rows);
    } else {
        entropy = entropy_of(u + 1, rows);
    }
    MPI_Allreduce(MPI_IN_PLACE, &entropy, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return entropy;
}

static void save_field(Row *u, FILE *file, int text, int unbuffered) {
    for (int i = 1; i <= rows; i++) {
        if (text) {
            for (int j = 0; j < COLUMNS; j++) fprintf(file, "%.15e\n", u[i][j]);
        } else if (unbuffered) {
            for (int j = 0; j < COLUMNS; j++)
                if (write(fileno(file), &u[i][j], sizeof(double)) < 0) MPI_Abort(MPI_COMM_WORLD, 1);
        } else {
            fwrite(u[i], sizeof(Row), 1, file);
        }
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    other = 1 - rank;
    int steps = option(argv, "steps", 100), all_rows = option(argv, "rows", 1000);
    int save = option(argv, "save", 0), text = option(argv, "text", 0);
    int unbuffered = option(argv, "unbuffered", 0), entropy_every = option(argv, "entropy", 0);
    int piece = option(argv, "singly", 0) ? 1 : COLUMNS, poll = option(argv, "poll", 0);
    int turns = option(argv, "turns", 0), allocate = option(argv, "allocate", 0);
    int first_rows = all_rows * option(argv, "first", 50) / 100;
    rows = rank == 0 ? first_rows : all_rows - first_rows;

    Row *u = new_field(rows), *next = new_field(rows);
    Row *whole = option(argv, "gather", 0) ? new_field(all_rows) : NULL;
    for (int i = 1; i <= rows; i++)
        for (int j = 0; j < COLUMNS; j++) u[i][j] = 0.1 + 0.008 * ((i * 7 + j * 13) % 101);
    FILE *file = save ? fopen(rank ? "field1.out" : "field0.out", "w") : NULL;
    if (save && !file) MPI_Abort(MPI_COMM_WORLD, 1);

    double probe = 0, entropy = 0;
    for (int step = 1; step <= steps; step++) {
        if (poll) poll_for_halo(u);
        else exchange_halo(u, piece);
        if (allocate) {
            free(next);
            next = new_field(rows);
        }
        if (turns) relax_in_turn(u, next);
        else relax(u, next);
        Row *old = u;
        u = next, next = old;
        MPI_Allreduce(&u[rows / 2][COLUMNS / 2], &probe, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (entropy_every && step % entropy_every == 0) entropy = measure_entropy(u, whole);
        if (save && step % save == 0) save_field(u, file, text, unbuffered);
    }
    if (rank == 0) printf("probe %g, entropy %g\n", probe, entropy);
    if (file) fclose(file);
    free(u), free(next), free(whole);
    MPI_Finalize();
}
