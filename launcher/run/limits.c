/* Whether the job's limits leave room for our processes. This is asked before any is started: they could take
 * what the application needs, and a library that is refused memory may retry for ever. */
#include "run.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MB 1000000LL
#define RANK_MEMORY (16 * MB)  /* by default; the agent maps it too */
#define HOST_MEMORY (250 * MB) /* resident, for the agent and the front-end */
#define MEMORY_SHARES 4        /* we take at most a quarter of the job's memory, not knowing what the application needs */
#define OUR_TASKS 12           /* the supervisor, and the threads of an agent, a front-end and a relay */
#define MPI_TASKS 4            /* a rank and its MPI's threads */

/* What each of our processes needs. They raise their soft limits, so the hard ones count. */
static const struct need {
    int resource;
    long long base, per_rank, unit;
    const char *name;
} NEEDS[] = {
    {RLIMIT_AS, 700 * MB, RANK_MEMORY, 1024, "kB of address space (ulimit -v)"},
    {RLIMIT_DATA, 400 * MB, 0, 1024, "kB of data (ulimit -d)"},
    {RLIMIT_NOFILE, 64, 3, 1, "open files (ulimit -n)"},
    {RLIMIT_CPU, 10, 0, 1, "seconds of CPU time (ulimit -t)"},
};

static const char *shortage(long long room, long long needed, long long unit, const char *name) {
    static char text[256];
    snprintf(text, sizeof text, "to be traced, its host needs room for %lld %s, and has %lld",
             needed / unit, name, room > 0 ? room / unit : 0);
    return text;
}

static long long as_number(rlim_t limit) { return limit > LLONG_MAX ? LLONG_MAX : (long long)limit; }

static long long number_after(const char *text, const char *label) {
    const char *field = strstr(text, label);
    return field ? atoll(field + strlen(label)) : -1;
}

/* RLIMIT_NPROC counts every thread of the user's on the host, and does not bind root. */
static long long room_in_users_tasks(long long needed) {
    struct rlimit limit;
    char text[8192];
    if (getuid() == 0 || getrlimit(RLIMIT_NPROC, &limit)) return LLONG_MAX;
    long long room = as_number(limit.rlim_cur);
    read_text("/proc/loadavg", text, sizeof text);
    if (room - number_after(text, "/") >= needed) return LLONG_MAX; /* even if all tasks were the user's */
    DIR *processes = opendir("/proc");
    if (!processes) return room;
    for (struct dirent *entry; (entry = readdir(processes));)
        if (read_proc(atoi(entry->d_name), "status", text, sizeof text) && number_after(text, "\nUid:") == getuid())
            room -= number_after(text, "\nThreads:");
    closedir(processes);
    return room;
}

/* -1 if there is no such file, or it says "max". */
static long long group_number(const char *mount, const char *group, const char *file) {
    char path[PATH_MAX], text[32];
    snprintf(path, sizeof path, "/sys/fs/cgroup/%s%s/%s", mount, group, file);
    read_text(path, text, sizeof text);
    return *text >= '0' && *text <= '9' ? atoll(text) : -1;
}

/* The least of `limit` less `use`, over our control groups and their ancestors. Version 1 mounts a controller
 * under its name, and version 2, whose line has no name, at the top. */
static long long room_in_groups(const char *controller, const char *limit, const char *use) {
    char groups[8192], *rest = groups;
    long long least = LLONG_MAX;
    read_proc(getpid(), "cgroup", groups, sizeof groups);
    while (strsep(&rest, ":") && rest) {
        char *mount = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group || (*mount && strcmp(mount, controller))) continue;
        for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
            *end = '\0';
            long long room = group_number(mount, group, limit);
            if (room < 0) continue;
            if (use) room -= group_number(mount, group, use);
            if (room < least) least = room;
        }
    }
    return least;
}

static long long smaller(long long a, long long b) { return a < b ? a : b; }

long long ranks_here(const struct place *place) {
    long long cores = sysconf(_SC_NPROCESSORS_ONLN), ranks = atoi(place->local_size);
    return ranks > 0 ? ranks : *place->size ? smaller(atoi(place->size), cores) : cores;
}

const char *find_shortage(const struct place *place) {
    long long cores = sysconf(_SC_NPROCESSORS_ONLN), ranks = ranks_here(place);

    for (const struct need *need = NEEDS; need < NEEDS + COUNT(NEEDS); need++) {
        struct rlimit limit;
        long long needed = need->base + ranks * need->per_rank;
        if (!getrlimit(need->resource, &limit) && as_number(limit.rlim_max) < needed)
            return shortage(as_number(limit.rlim_max), needed, need->unit, need->name);
    }

    long long needed = OUR_TASKS + ranks * MPI_TASKS + cores; /* and a thread of the application's on each core */
    long long room = room_in_users_tasks(needed);
    if (room < needed) return shortage(room, needed, 1, "more processes and threads (ulimit -u)");
    room = room_in_groups("pids", "pids.max", "pids.current");
    if (room < needed) return shortage(room, needed, 1, "more processes and threads in the job's control group");

    needed = MEMORY_SHARES * (HOST_MEMORY + ranks * RANK_MEMORY);
    room = smaller(room_in_groups("memory", "memory.max", NULL),
                   room_in_groups("memory", "memory.limit_in_bytes", NULL));
    return room < needed ? shortage(room, needed, MB, "MB of memory in the job's control group") : NULL;
}

void raise_limits(void) {
    struct rlimit limit;
    for (const struct need *need = NEEDS; need < NEEDS + COUNT(NEEDS); need++) {
        if (getrlimit(need->resource, &limit)) continue;
        limit.rlim_cur = limit.rlim_max;
        setrlimit(need->resource, &limit);
    }
    /* Every thread reserves a stack of this size, and jobs often set gigabytes. */
    if (getrlimit(RLIMIT_STACK, &limit)) return;
    limit.rlim_cur = (rlim_t)smaller(as_number(limit.rlim_max), 8 << 20);
    setrlimit(RLIMIT_STACK, &limit);
}
