#include "mpi/abi.h"

#include <stdio.h>

#include "system/objects.h"

struct abi abi;
struct queries mpi;

static const struct abi families[] = {
    {.family = MPICH, .handle_mask = UINT32_MAX, .handle_size = 4, .status_size = 20, .source_at = 2, .tag_at = 3,
     .error_at = 4, .error_in_status = 17,
     .any_source = -2, .any_tag = -1, .proc_null = -1, .root = -3, .thread_multiple = 3, .cart = 2, .graph = 1,
     .in_place = -1, .status_ignore = 1, .world = 0x44000000, .self = 0x44000001, .comm_null = 0x04000000,
     .request_null = 0x2c000000, .type_null = 0x0c000000, .byte = 0x4c00010d, .no_op = 0x5800000e},
    /* Open MPI's handles are the addresses of its variables. */
    {.family = OPEN_MPI, .handle_mask = -1, .handle_size = 8, .status_size = 24, .source_at = 0, .tag_at = 1,
     .error_at = 2, .error_in_status = 18,
     .any_source = -1, .any_tag = -1, .proc_null = -2, .root = -4, .thread_multiple = 3, .cart = 1, .graph = 2,
     .in_place = 1, .status_ignore = 0},
    {.family = STANDARD_ABI, .handle_mask = -1, .handle_size = 8, .status_size = 32, .source_at = 0, .tag_at = 1,
     .error_at = 2, .error_in_status = 19,
     .any_source = -1, .any_tag = -2, .proc_null = -3, .root = -4, .thread_multiple = 4096, .cart = 211, .graph = 212,
     .in_place = 1, .status_ignore = 0, .world = 0x101, .self = 0x102, .comm_null = 0x100,
     .request_null = 0x180, .type_null = 0x200, .byte = 0x247, .no_op = 0x3d},
};

/* How the version strings of the MPICH family begin. Such a name later in the string proves nothing: a translation
   layer has handles of its own, but quotes the library that it wraps. */
static const char *const mpich_names[] = {
    "MPICH", "Intel(R) MPI", "MVAPICH", "MPI VERSION    : CRAY MPICH", "=== ParaStation MPI", "HPE HMPT",
};

/* Stands for all the functions that take a handle. */
#define TAKES_HANDLES "PMPI_Comm_rank"

static bool is_another_mpi(const struct object *object, void *library) {
    return object->base != ((const struct object *)library)->base && object_defines(object, TAKES_HANDLES);
}

/* Whether the MPI's functions take Open MPI's handles. Up to version 5, its library defines them. From version 6, it
   imports them from another library. A translation layer may import them too, while the program passes it other
   handles; but then a second MPI is loaded, the one that it wraps. */
static bool takes_open_mpi_handles(void) {
    struct object library;
    if (!object_at((word)next_symbol(TAKES_HANDLES), &library)) return false;
    return object_defines(&library, "ompi_mpi_comm_world") ||
           (object_imports(&library, "ompi_mpi_comm_world") && !each_object(is_another_mpi, &library));
}

static bool find_open_mpi_handles(void) {
    const struct { word *handle; const char *symbol; } handles[] = {
        {&abi.world, "ompi_mpi_comm_world"},      {&abi.self, "ompi_mpi_comm_self"},
        {&abi.comm_null, "ompi_mpi_comm_null"},   {&abi.request_null, "ompi_request_null"},
        {&abi.type_null, "ompi_mpi_datatype_null"}, {&abi.byte, "ompi_mpi_byte"},
        {&abi.no_op, "ompi_mpi_op_no_op"},
    };
    /* The first definition counts, as the program may hold its own copy of a library's variable. */
    for (size_t i = 0; i < LENGTH(handles); i++)
        if (!(*handles[i].handle = (word)first_symbol(handles[i].symbol))) return false;
    return true;
}

static bool choose_family(const char *version, const struct object *library) {
    int (*abi_version)(int *, int *) = next_symbol("PMPI_Abi_get_version");
    int major = -1, minor;
    if (abi_version) abi_version(&major, &minor);
    if (major == 1) {
        abi = families[STANDARD_ABI];
        return true;
    }
    /* A later standard ABI, or one of the drafts, describes itself as the library behind it. */
    if (major > 1 || strstr(library->name, "libmpi_abi")) return false;
    for (size_t i = 0; i < LENGTH(mpich_names); i++)
        if (starts_with(version, mpich_names[i])) {
            abi = families[MPICH];
            return true;
        }
    abi = families[OPEN_MPI];
    return takes_open_mpi_handles() && find_open_mpi_handles();
}

bool recognise_mpi(char *description, size_t size) {
    static char version[8192]; /* the largest MPI_MAX_LIBRARY_VERSION_STRING */
    int (*get_version)(char *, int *) = next_symbol("PMPI_Get_library_version");
    int length;
    struct object library;
    snprintf(description, size, "it gives no version");
    if (!get_version || get_version(version, &length) || !object_at((word)get_version, &library)) return false;
    snprintf(description, size, "%.*s", (int)strcspn(version, "\n"), version);
#define FIND_QUERY(name, ...) &&(mpi.name = next_symbol("PMPI_" #name))
    return choose_family(version, &library) QUERIES(FIND_QUERY);
}
