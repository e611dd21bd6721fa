"""The numbers by which Extrae's traces, and so analysts' Paraver configurations, name things."""

from onlinetrace.model.calls import call_info

POINT_TO_POINT, COLLECTIVE, OTHER, ONE_SIDED, IO = range(50000001, 50000006)
CALL_TYPES = {
    POINT_TO_POINT: "MPI Point-to-point",
    COLLECTIVE: "MPI Collective Comm",
    OTHER: "MPI Other",
    ONE_SIDED: "MPI One-sided",
    IO: "MPI I/O",
}
IO_SIZE = 50000110
ONE_SIDED_SIZE = 50001000
SEND_SIZE, IS_ROOT, COMMUNICATOR = 50100001, 50100003, 50100004
CALLER, CALLER_LINE = 70000001, 80000001
SAMPLED_FUNCTION, FILE_BYTES, PARALLEL_FUNCTION = 30000000, 40000011, 60000018
# Extrae has no types for these. Each level of marks has the next one.
MARK, FILE_ACCESS = 61000001, 61000100
CLUSTER = 90000001
# The values up to this one mean kinds of burst that are in no cluster.
CLUSTER_OFFSET = 5

# For each family of polls, the type that counts those that failed. The type after it has the time in them.
_POLLS = {"MPI_Iprobe": 50000300, "MPI_Request_get_status": 50000302, "MPI_Improbe": 50000306}
_TESTS = 50000304
FAILED_POLLS = (_TESTS, *_POLLS.values())

# perf's counters as PAPI's presets, which Extrae numbers from 42000000. `cache-misses` has none: which
# cache it counts depends on the processor.
_PRESETS = {
    "instructions": (50, "PAPI_TOT_INS"),
    "cycles": (59, "PAPI_TOT_CYC"),
    "llc-load-misses": (14, "PAPI_L3_LDM"),
    "l1-dcache-load-misses": (23, "PAPI_L1_LDM"),
    "dtlb-load-misses": (20, "PAPI_TLB_DM"),
    "branches": (55, "PAPI_BR_INS"),
    "branch-misses": (46, "PAPI_BR_MSP"),
}
_FIRST_PRESET, _FIRST_NATIVE = 42000000, 44000000
COUNTERS = range(_FIRST_PRESET, 45000000)

PARALLEL_REGION = 60000001
TRACER_STARTS, FLUSH = 40000002, 40000003  # the latter is the tracer writing its buffer
IDLE, RUNNING, NOT_CREATED, SYNCHRONISING, FORKING, TRACING_DISABLED = 0, 1, 2, 5, 7, 14
STATES = {
    0: "Idle",
    RUNNING: "Running",
    2: "Not created",
    3: "Waiting a message",
    4: "Blocking Send",
    5: "Synchronization",
    6: "Test/Probe",
    8: "Wait/WaitAll",
    10: "Immediate Send",
    11: "Immediate Receive",
    12: "I/O",
    13: "Group Communication",
    15: "Others",
    16: "Send Receive",
    17: "Memory transfer",
}

# A call's value is its place in this list, from 1.
_CALLS = """
    Send Recv Isend Irecv Wait Waitall Bcast Barrier Reduce Allreduce Alltoall Alltoallv Gather Gatherv
    Scatter Scatterv Allgather Allgatherv Comm_rank Comm_size Comm_create Comm_dup Comm_split Comm_group
    Comm_free Comm_remote_group Comm_remote_size Comm_test_inter Comm_compare Scan Init Finalize Bsend
    Ssend Rsend Ibsend Issend Irsend Test Cancel Sendrecv Sendrecv_replace Cart_create Cart_shift
    Cart_coords Cart_get Cart_map Cart_rank Cart_sub Cartdim_get Dims_create Graph_get Graph_map
    Graph_create Graph_neighbors Graphdims_get Graph_neighbors_count Topo_test Waitany Waitsome Probe
    Iprobe Win_create Win_free Put Get Accumulate Win_fence Win_start Win_complete Win_post Win_wait
    Win_test Win_lock Win_unlock Pack Unpack Op_create Op_free Reduce_scatter Attr_delete Attr_get
    Attr_put Group_difference Group_excl Group_free Group_incl Group_intersection Group_rank
    Group_range_excl Group_range_incl Group_size Group_translate_ranks Group_union Group_compare
    Intercomm_create Intercomm_merge Keyval_free Keyval_create Abort Error_class Errhandler_create
    Errhandler_free Errhandler_get Error_string Errhandler_set Get_processor_name Initialized Wtick Wtime
    Address Bsend_init Buffer_attach Buffer_detach Request_free Recv_init Send_init Get_count Get_elements
    Pack_size Rsend_init Ssend_init Start Startall Testall Testany Test_cancelled Testsome Type_commit
    Type_contiguous Type_extent Type_free Type_hindexed Type_hvector Type_indexed Type_lb Type_size
    Type_struct Type_ub Type_vector File_open File_close File_read File_read_all File_write File_write_all
    File_read_at File_read_at_all File_write_at File_write_at_all Comm_spawn Comm_spawn_multiple
    Request_get_status Ireduce Iallreduce Ibarrier Ibcast Ialltoall Ialltoallv Iallgather Iallgatherv
    Igather Igatherv Iscatter Iscatterv Ireduce_scatter Iscan Reduce_scatter_block Ireduce_scatter_block
    Alltoallw Ialltoallw Get_accumulate Dist_graph_create Neighbor_allgather Ineighbor_allgather
    Neighbor_allgatherv Ineighbor_allgatherv Neighbor_alltoall Ineighbor_alltoall Neighbor_alltoallv
    Ineighbor_alltoallv Neighbor_alltoallw Ineighbor_alltoallw Fetch_and_op Compare_and_swap Win_flush
    Win_flush_all Win_flush_local Win_flush_local_all Mprobe Improbe Mrecv Imrecv Comm_split_type
    File_write_all_begin File_write_all_end File_read_all_begin File_read_all_end File_write_at_all_begin
    File_write_at_all_end File_read_at_all_begin File_read_at_all_end File_read_ordered
    File_read_ordered_begin File_read_ordered_end File_read_shared File_write_ordered
    File_write_ordered_begin File_write_ordered_end File_write_shared Comm_dup_with_info
    Dist_graph_create_adjacent Comm_create_group Exscan Iexscan
"""
VALUES = {f"MPI_{name}": value for value, name in enumerate(_CALLS.split(), start=1)}
# Calls that Extrae does not know are numbered from here, clear of those that it may add.
FIRST_OWN_VALUE = 1000

# By a call's role: its type, its state if it blocks, and its state if not.
_KINDS = {
    "send": (POINT_TO_POINT, 4, 10),
    "receive": (POINT_TO_POINT, 3, 11),
    "exchange": (POINT_TO_POINT, 16, 16),
    "probe": (POINT_TO_POINT, 6, 6),
    "wait": (POINT_TO_POINT, 8, 8),
    "collective": (COLLECTIVE, 13, 13),
    "one_sided": (ONE_SIDED, 17, 17),
    "window": (ONE_SIDED, 15, 15),
    "io": (IO, 12, 12),
}
# The operations that Extrae files apart from others of their role.
_APART = {
    "Cancel": (POINT_TO_POINT, 15),
    "Win_fence": (ONE_SIDED, 17),
    "Win_wait": (ONE_SIDED, 8),
    "Win_test": (ONE_SIDED, 8),
}


def type_and_state(call: str) -> tuple[int, int]:
    info = call_info(call)
    if info.role == "wait" and info.poll:
        return OTHER, 8
    kind, blocking, immediate = _KINDS.get(info.role, (OTHER, 15, 15))
    return _APART.get(info.operation, (kind, blocking if info.blocking else immediate))


def poll_type(call: str) -> int:
    return _POLLS.get(call, _TESTS)


def counter_name(label: str) -> str:
    """perf's name for one of PAPI's counters, where it has one."""
    first = next(iter(label.split()), "")
    known = {preset: name for name, (_, preset) in _PRESETS.items()} | {"PAPI_L3_TCM": "cache-misses"}
    return known.get(first, first.lower())


def counter_type(name: str, place: int) -> tuple[int, str]:
    """The type and label of a counter, which is the `place`-th of its trace."""
    if name in _PRESETS:
        return _FIRST_PRESET + _PRESETS[name][0], f"{_PRESETS[name][1]} [{name}]"
    return _FIRST_NATIVE + place, name
