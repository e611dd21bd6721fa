#include "marks/tools.h"

#include <stdlib.h>
#include <unistd.h>

#include "marks/marks.h"
#include "system/objects.h"

#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define KOKKOS_VARIABLE "KOKKOS_TOOLS_LIBS"
#define OLD_KOKKOS_VARIABLE "KOKKOS_PROFILE_LIBRARY"

EXPORT void kokkosp_push_profile_region(const char *name) { begin_mark(KOKKOS_SCOPE, name); }
EXPORT void kokkosp_pop_profile_region(void) { end_mark(KOKKOS_SCOPE); }

/* Unless its tool declines, Kokkos waits for all devices at both ends of each region. That is its first setting. */
EXPORT void kokkosp_request_tool_settings(uint32_t count, bool *requires_global_fencing) {
    if (count) *requires_global_fencing = false;
}

static const char *const nvtx_exports[] = {"InitializeInjectionNvtx2", NULL};
static const char *const kokkos_exports[] = {"kokkosp_push_profile_region", "kokkosp_pop_profile_region",
                                             "kokkosp_request_tool_settings", NULL};

static struct object recorder;

/* Loading a tool erases the callbacks that the program has set, and a Kokkos that cannot load one prints a warning. */
static bool is_disturbed_by_a_tool(const struct object *object, void *unused) {
    static const char *const signs_of_profiler[] = {
        "_ZN11KokkosTools13get_event_set",
        "_ZN6Kokkos5Tools12Experimental13set_callbacks",
        "_ZN6Kokkos5Tools12Experimental17set_init_callback",
        "_ZN6Kokkos5Tools12Experimental24set_push_region_callback",
        "_ZN6Kokkos5Tools12Experimental26set_allocate_data_callback",
        "_ZN6Kokkos5Tools12Experimental31set_begin_parallel_for_callback",
    };
    (void)unused;
    for (size_t i = 0; i < LENGTH(signs_of_profiler); i++)
        if (imports_with_prefix(object, signs_of_profiler[i])) return true;
    return object_defines(object, "_ZN6Kokkos5Tools9popRegionEv") && !object_imports(object, "dlopen");
}

static bool is_listed(const char *const *names, const char *name) {
    while (*names && strcmp(*names, name)) names++;
    return *names;
}

static word pass_over(const char *name, bool weak, word value) {
    (void)weak;
    bool is_tools = is_listed(nvtx_exports, name) || is_listed(kokkos_exports, name);
    return is_tools && object_holds(&recorder, value) && !object_defines(&recorder, name) ? (word)next_symbol(name) : value;
}

/* Another tool's functions have our names, and ours would be found first. */
static void withdraw(const char *const *names) {
    for (; *names; names++) remove_symbol(&recorder, *names);
    rebind_all(NULL, pass_over);
}

/* Unlike setenv, this leaves the old list whole for a thread that is reading it. */
static void name_recorder_in(const char *variable) {
    /* Neither list is ever freed, and a leak checker must find both whatever becomes of `environ`. */
    __attribute__((used)) static void *volatile lists[4];
    static int list_count;
    size_t count = 0;
    while (environ && environ[count]) count++;
    char **list = calloc(1, (count + 2) * sizeof *list + strlen(variable) + strlen(recorder.name) + sizeof "=");
    if (!list) return;
    if (count) memcpy(list, environ, count * sizeof *list);
    list[count] = (char *)&list[count + 2];
    strcpy(stpcpy(stpcpy(list[count], variable), "="), recorder.name);
    lists[list_count++] = environ;
    lists[list_count++] = list;
    PUBLISH(environ, list);
}

/* The variable may be set already and name us, in a program that has started itself again. */
static bool names_recorder(const char *variable) { return strstr(getenv(variable) ?: "", "libonlinetrace"); }

/* Only a process that we record sets the variables: a container that it starts might not have the recorder. */
void offer_as_tool(void) {
    static bool offered;
    KEEP_ERRNO;
    if (!try_lock(&offered) || !object_at((word)offer_as_tool, &recorder)) return;

    if (!getenv(NVTX_VARIABLE) && !next_symbol(*nvtx_exports)) name_recorder_in(NVTX_VARIABLE);
    if (!names_recorder(NVTX_VARIABLE)) withdraw(nvtx_exports);

    bool has_tool = getenv(KOKKOS_VARIABLE) || getenv(OLD_KOKKOS_VARIABLE) || next_symbol(*kokkos_exports);
    /* Kokkos ends the path at a semicolon. */
    if (!has_tool && !each_object(is_disturbed_by_a_tool, NULL) && !strchr(recorder.name, ';')) name_recorder_in(KOKKOS_VARIABLE);
    if (!names_recorder(KOKKOS_VARIABLE) && !names_recorder(OLD_KOKKOS_VARIABLE)) withdraw(kokkos_exports);
}
