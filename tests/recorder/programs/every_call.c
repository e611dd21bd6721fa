/* Calls of every kind on two ranks. Arguments that MPI ignores are null or garbage. */
#include "expect.h"
#if defined OPEN_MPI && MPI_VERSION < 4
#include <mpi-ext.h>
#endif

#define WORLD MPI_COMM_WORLD
#define IGNORED MPI_DATATYPE_NULL

static int in[64], out[64], other, flag, which;
static int counts[2] = {2, 3}, places[2] = {0, 16};
static MPI_Request requests[2];

static void messages(void) {
    static char attached[4096];
    void *detached;
    MPI_Message message;
    MPI_Datatype type;
    MPI_Buffer_attach(attached, sizeof attached);
    for (int i = 0; i < 3; i++) {
        /* A new type each time, most likely under the same handle. */
        MPI_Type_vector(i + 1, 1, 2, MPI_INT, &type);
        MPI_Type_commit(&type);
        for (int again = 0; again < 3; again++) {
            EXPECT(0, MPI_Irecv(in, 64, MPI_INT, other, 1, WORLD, requests));
            EXPECT(8 * (i + 1), MPI_Send(out, 2, type, other, 1, WORLD));
            EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
        }
        MPI_Type_free(&type);
    }
    EXPECT(12, MPI_Bsend(out, 3, MPI_INT, other, 2, WORLD));
    EXPECT(0, MPI_Probe(MPI_ANY_SOURCE, 2, WORLD, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Iprobe(other, 2, WORLD, &flag, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Recv(in, 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE));
    EXPECT(16, MPI_Issend(out, 4, MPI_INT, other, 3, WORLD, requests));
    EXPECT(0, MPI_Mprobe(other, 3, WORLD, &message, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Imrecv(in, 64, MPI_INT, &message, requests + 1));
    EXPECT(0, MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    EXPECT(20, MPI_Ibsend(out, 5, MPI_INT, other, 3, WORLD, requests));
    EXPECT(0, MPI_Mprobe(other, 3, WORLD, &message, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Mrecv(in, 64, MPI_INT, &message, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Irecv(in, 64, MPI_INT, other, 4, WORLD, requests));
    EXPECT(0, MPI_Barrier(WORLD));
    EXPECT(24, MPI_Rsend(out, 6, MPI_INT, other, 4, WORLD));
    EXPECT(0, MPI_Waitsome(2, requests, &which, in + 60, MPI_STATUSES_IGNORE));
    EXPECT(28, MPI_Sendrecv(out, 7, MPI_INT, other, 5, in, 64, MPI_INT, other, 5, WORLD, MPI_STATUS_IGNORE));
    EXPECT(32, MPI_Sendrecv_replace(in, 8, MPI_INT, other, 5, other, 5, WORLD, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Send(out, 9, MPI_INT, MPI_PROC_NULL, 6, WORLD));
    EXPECT(0, MPI_Recv(in, 9, MPI_INT, MPI_PROC_NULL, 6, WORLD, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Send_init(out, 10, MPI_INT, other, 7, WORLD, requests));
    EXPECT(0, MPI_Recv_init(in, 64, MPI_INT, other, 7, WORLD, requests + 1));
    for (int i = 0; i < 3; i++) {
        EXPECT(40, MPI_Startall(2, requests));
        do EXPECT(0, MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE)); while (!flag);
    }
    for (int i = 0; i < 2; i++) EXPECT(0, MPI_Request_free(requests + i));
    EXPECT(0, MPI_Buffer_detach(&detached, &which));
}

/* The middle one of three receives is too short. */
static void truncated(void) {
    MPI_Request three[3];
    MPI_Status statuses[3];
    int done, indices[3];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int way = 0; way < 3; way++) {
        for (int i = 0; i < 3; i++)
            EXPECT(0, MPI_Irecv(in + 8 * i, i == 1 ? 1 : 8, MPI_INT, other, 20 + i, WORLD, three + i));
        for (int i = 0; i < 3; i++) EXPECT(8, MPI_Send(out, 2, MPI_INT, other, 20 + i, WORLD));
        EXPECT(0, MPI_Barrier(WORLD));
        while (three[0] != MPI_REQUEST_NULL || three[2] != MPI_REQUEST_NULL) {
            if (way == 0) EXPECT(0, MPI_Waitall(3, three, MPI_STATUSES_IGNORE));
            if (way == 1) EXPECT(0, MPI_Testall(3, three, &flag, statuses));
            if (way == 2) EXPECT(0, MPI_Waitsome(3, three, &done, indices, statuses));
        }
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

/* MPI calls null and inactive requests complete. Only the last of these polls finds anything. */
static void idle_polls(void) {
    requests[0] = MPI_REQUEST_NULL;
    EXPECT(0, MPI_Recv_init(in, 1, MPI_INT, other, 23, WORLD, requests + 1));
    for (int i = 0; i < 100; i++) {
        EXPECT(0, MPI_Request_get_status(requests[i % 2], &flag, MPI_STATUS_IGNORE));
        EXPECT(0, MPI_Test(requests + i % 2, &flag, MPI_STATUS_IGNORE));
#if MPI_VERSION >= 5
        EXPECT(0, MPI_Request_get_status_all(2, requests, &flag, MPI_STATUSES_IGNORE));
        EXPECT(0, MPI_Request_get_status_any(2, requests, &which, &flag, MPI_STATUS_IGNORE));
#endif
    }
    EXPECT(0, MPI_Request_free(requests + 1));
    EXPECT(0, MPI_Irecv(in, 1, MPI_INT, other, 23, WORLD, requests));
    EXPECT(4, MPI_Send(out, 1, MPI_INT, other, 23, WORLD));
    do EXPECT(0, MPI_Request_get_status(requests[0], &flag, MPI_STATUS_IGNORE)); while (!flag);
    EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
}

static void collectives(void) {
    int mine[2] = {counts[rank], counts[rank]}, bytes_at[2] = {0, 64};
    MPI_Datatype types[2] = {MPI_INT, MPI_SHORT}, taken[2] = {types[rank], types[rank]};
    EXPECT(rank ? 8 : 0, MPI_Bcast(in, 2, MPI_INT, 1, WORLD));
    EXPECT(12, MPI_Reduce(rank ? out : MPI_IN_PLACE, in, 3, MPI_INT, MPI_SUM, 0, WORLD));
    for (int i = 1; i < 5; i++) EXPECT(4 * i, MPI_Allreduce(MPI_IN_PLACE, in, i, MPI_INT, MPI_SUM, WORLD));
    EXPECT(20, MPI_Scan(out, in, 5, MPI_INT, MPI_SUM, WORLD));
    EXPECT(24, MPI_Exscan(out, in, 6, MPI_INT, MPI_SUM, WORLD));
    EXPECT(20, MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD));
    EXPECT(24, MPI_Reduce_scatter_block(out, in, 3, MPI_INT, MPI_SUM, WORLD));
    if (rank) EXPECT(8, MPI_Gather(out, 2, MPI_INT, NULL, 999, IGNORED, 0, WORLD));
    else EXPECT(8, MPI_Gather(MPI_IN_PLACE, 999, IGNORED, in, 2, MPI_INT, 0, WORLD));
    if (rank) EXPECT(12, MPI_Gatherv(MPI_IN_PLACE, 999, IGNORED, in, counts, places, MPI_INT, 1, WORLD));
    else EXPECT(8, MPI_Gatherv(out, 2, MPI_INT, NULL, NULL, NULL, IGNORED, 1, WORLD));
    if (rank) EXPECT(0, MPI_Scatter(NULL, 999, IGNORED, in, 2, MPI_INT, 0, WORLD));
    else EXPECT(16, MPI_Scatter(out, 2, MPI_INT, in, 2, MPI_INT, 0, WORLD));
    if (rank) EXPECT(0, MPI_Scatterv(NULL, NULL, NULL, IGNORED, in, 3, MPI_INT, 0, WORLD));
    else EXPECT(20, MPI_Scatterv(out, counts, places, MPI_INT, in, 2, MPI_INT, 0, WORLD));
    EXPECT(12, MPI_Allgather(MPI_IN_PLACE, 999, IGNORED, in, 3, MPI_INT, WORLD));
    EXPECT(4 * mine[0], MPI_Allgatherv(MPI_IN_PLACE, 999, IGNORED, in, counts, places, MPI_INT, WORLD));
    EXPECT(16, MPI_Alltoall(out, 2, MPI_INT, in, 2, MPI_INT, WORLD));
    EXPECT(20, MPI_Alltoallv(out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD));
    EXPECT(14, MPI_Alltoallw(out, counts, bytes_at, types, in, mine, bytes_at, taken, WORLD));
    EXPECT(28, MPI_Iallreduce(out, in, 7, MPI_INT, MPI_SUM, WORLD, requests));
    EXPECT(0, MPI_Ibarrier(WORLD, requests + 1));
    EXPECT(0, MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    EXPECT(20, MPI_Ialltoallv(out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD, requests));
    do EXPECT(0, MPI_Test(requests, &flag, MPI_STATUS_IGNORE)); while (!flag);
}

static void communicators(void) {
    int two = 2, periodic = 1;
    MPI_Comm ring, graph, alone, inter, merged, copy, joined;
    MPI_Group everyone;
    EXPECT(0, MPI_Cart_create(WORLD, 1, &two, &periodic, 0, &ring));
    EXPECT(12, MPI_Neighbor_allgather(out, 3, MPI_INT, in, 3, MPI_INT, ring));
    EXPECT(24, MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, ring));
    EXPECT(0, MPI_Dist_graph_create_adjacent(WORLD, 1, &other, &two, 1, &other, &two, MPI_INFO_NULL, 0, &graph));
    EXPECT(8, MPI_Ineighbor_alltoallv(out, counts, places, MPI_INT, in, counts, places, MPI_INT, graph, requests));
    EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Comm_split(WORLD, rank, 0, &alone));
    EXPECT(0, MPI_Intercomm_create(alone, 0, WORLD, other, 8, &inter));
    EXPECT(4, MPI_Sendrecv(out, 1, MPI_INT, 0, 9, in, 1, MPI_INT, 0, 9, inter, MPI_STATUS_IGNORE));
    EXPECT(rank ? 0 : 8, MPI_Bcast(in, 2, MPI_INT, rank ? 0 : MPI_ROOT, inter));
    EXPECT(rank ? 8 : 0, MPI_Reduce(out, in, 2, MPI_INT, MPI_SUM, rank ? 0 : MPI_ROOT, inter));
    EXPECT(0, MPI_Intercomm_merge(inter, other, &merged)); /* in reverse order */
    EXPECT(0, MPI_Comm_idup(merged, &copy, requests));
    EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
    EXPECT(4, MPI_Sendrecv(out, 1, MPI_INT, rank, 9, in, 1, MPI_INT, rank, 9, copy, MPI_STATUS_IGNORE));
    MPI_Comm_group(WORLD, &everyone);
    for (int i = 0; i < 2; i++) {
        EXPECT(0, MPI_Comm_create_group(WORLD, everyone, 0, &joined));
        for (int again = 0; again < 3; again++) {
            EXPECT(0, MPI_Irecv(in, 1, MPI_INT, other, 9, joined, requests));
            EXPECT(4, MPI_Send(out, 1, MPI_INT, other, 9, joined));
            if (again == 2) EXPECT(0, MPI_Comm_free(&joined));
            EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
        }
    }
}

/* Each rank has one neighbour: rank 0 above, and rank 1 below. A handle may serve several grids in turn. */
static void open_borders(void) {
    enum { MOST = 33 };
    int sizes[MOST], periodic[MOST] = {0}, each[2 * MOST], at[2 * MOST] = {0};
    MPI_Aint bytes_at[2] = {0, 64};
    MPI_Datatype types[2] = {MPI_INT, MPI_SHORT}, taken[2] = {MPI_SHORT, MPI_INT};
    int swapped[2] = {counts[1], counts[0]};
    MPI_Comm grid;
    for (int i = 0; i < MOST; i++) sizes[i] = i < MOST - 1 ? 1 : 2, each[2 * i] = each[2 * i + 1] = 1;
    EXPECT(0, MPI_Cart_create(WORLD, 1, sizes + MOST - 1, periodic, 0, &grid));
    for (int i = 0; i < 2; i++) EXPECT(12, MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, grid));
    EXPECT(12, MPI_Neighbor_allgather(out, 3, MPI_INT, in, 3, MPI_INT, grid));
    EXPECT(rank ? 8 : 12, MPI_Neighbor_alltoallv(out, counts, places, MPI_INT, in, swapped, places, MPI_INT, grid));
    EXPECT(rank ? 8 : 6, MPI_Neighbor_alltoallw(out, counts, bytes_at, types, in, swapped, bytes_at, taken, grid));
    EXPECT(0, MPI_Comm_free(&grid));
    EXPECT(0, MPI_Cart_create(MPI_COMM_SELF, 1, sizes, periodic, 0, &grid));
    EXPECT(0, MPI_Neighbor_allgather(out, 3, MPI_INT, in, 3, MPI_INT, grid));
    EXPECT(0, MPI_Comm_free(&grid));
#ifdef OPEN_MPI /* MPICH has room for only 16 dimensions */
    EXPECT(0, MPI_Cart_create(WORLD, MOST, sizes, periodic, 0, &grid));
    EXPECT(4, MPI_Neighbor_alltoallv(out, each, at, MPI_INT, in, each, at, MPI_INT, grid));
#endif
}

static void windows(void) {
    MPI_Win window;
    int *base;
    EXPECT(0, MPI_Win_allocate(256, sizeof(int), MPI_INFO_NULL, WORLD, &base, &window));
    EXPECT(0, MPI_Win_fence(0, window));
    EXPECT(8, MPI_Put(out, 2, MPI_INT, other, 0, 2, MPI_INT, window));
    EXPECT(0, MPI_Get(in, 2, MPI_INT, other, 8, 2, MPI_INT, window));
    EXPECT(12, MPI_Accumulate(out, 3, MPI_INT, other, 16, 3, MPI_INT, MPI_SUM, window));
    EXPECT(0, MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
    EXPECT(0, MPI_Win_lock(MPI_LOCK_SHARED, other, 0, window));
    EXPECT(0, MPI_Get_accumulate(NULL, 0, IGNORED, in, 1, MPI_INT, other, 0, 1, MPI_INT, MPI_NO_OP, window));
    EXPECT(4, MPI_Fetch_and_op(out, in + 1, MPI_INT, other, 1, MPI_SUM, window));
    EXPECT(16, MPI_Rput(out, 4, MPI_INT, other, 32, 4, MPI_INT, window, requests));
    EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Win_unlock(other, window));
    EXPECT(0, MPI_Win_free(&window));
}

/* The library's own collectives inside these calls are not the program's. */
static void files(void) {
    MPI_File file;
    MPI_Status status;
    EXPECT(0, MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    EXPECT(0, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    EXPECT(20, MPI_File_write_at_all(file, 5 * rank, out, 5, MPI_INT, MPI_STATUS_IGNORE));
    EXPECT(8, MPI_File_iwrite_at(file, 10 + 2 * rank, out, 2, MPI_INT, requests));
    EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_File_read_all(file, in, 5, MPI_INT, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_File_sync(file));
    EXPECT(0, MPI_Barrier(WORLD));
    EXPECT(0, MPI_File_sync(file));
    EXPECT(0, MPI_File_read_at(file, 11, in, 64, MPI_INT, MPI_STATUS_IGNORE)); /* of 14 numbers */
    EXPECT(0, MPI_File_read_at(file, 20, in, 64, MPI_INT, &status));
    EXPECT(0, MPI_File_read_at(file, 0, in, 0, MPI_INT, &status));
    EXPECT(0, MPI_File_close(&file));
}

static void newer_calls(void) {
#if MPI_VERSION >= 4
    MPI_Count large[2] = {2, 3}, mine[2] = {large[rank], large[rank]};
    MPI_Aint at[2] = {0, 16};
    EXPECT(12, MPI_Isend_c(out, 3, MPI_INT, other, 10, WORLD, requests));
    EXPECT(0, MPI_Recv_c(in, 64, MPI_INT, other, 10, WORLD, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
    EXPECT(20, MPI_Alltoallv_c(out, large, at, MPI_INT, in, mine, at, MPI_INT, WORLD));
    EXPECT(0, MPI_Allreduce_init(out, in, 3, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests));
    for (int i = 0; i < 2; i++) {
        EXPECT(12, MPI_Start(requests));
        EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
    }
    EXPECT(0, MPI_Request_free(requests));
#elif defined OMPI_HAVE_MPI_EXT_PCOLLREQ
    EXPECT(0, MPIX_Allreduce_init(out, in, 3, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests));
    EXPECT(12, MPI_Start(requests));
    EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Request_free(requests));
#endif
#if MPI_VERSION >= 5
    EXPECT(8, MPI_Isendrecv(out, 2, MPI_INT, other, 11, in, 2, MPI_INT, other, 11, WORLD, requests));
    EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
    if (rank) EXPECT(0, MPI_Precv_init(in, 2, 3, MPI_INT, other, 12, WORLD, MPI_INFO_NULL, requests));
    else EXPECT(0, MPI_Psend_init(out, 2, 3, MPI_INT, other, 12, WORLD, MPI_INFO_NULL, requests));
    EXPECT(rank ? 0 : 24, MPI_Start(requests));
    if (!rank) EXPECT(0, MPI_Pready_range(0, 1, requests[0]));
    EXPECT(0, MPI_Wait(requests, MPI_STATUS_IGNORE));
    EXPECT(0, MPI_Request_free(requests));
#endif
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    open_truth();
    other = 1 - rank;
    messages();
    truncated();
    idle_polls();
    collectives();
    communicators();
    open_borders();
    windows();
    files();
    newer_calls();
    EXPECT(0, MPI_Finalize());
    return 0;
}
