/* Starts the application before the agent's interpreter has, where the agent's answer is certain.
 *
 * That is so with the default settings, for an ordinary program. In any doubt the agent is asked, since only it explains
 * a mistake (onlinetrace/agent/setup.py). tests/launch/test_at_once.py checks that both ways give one environment.
 */
#include "run.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { LONGEST_FOLDER_NAME = 240, AMPLE_BYTES = 1 << 20 };
enum { MOST_EVENTS = 1 << 17, EVENTS_OF_A_HOST = 1 << 22, LEAST_EVENTS = 1 << 13 };

static char recorder[PATH_MAX];

static bool has_room(const char *folder) {
    struct statvfs disk;
    struct rlimit file_size;
    return !access(folder, W_OK | X_OK) && !statvfs(folder, &disk) && disk.f_bavail * disk.f_frsize >= AMPLE_BYTES &&
           !getrlimit(RLIMIT_FSIZE, &file_size) && file_size.rlim_cur >= AMPLE_BYTES;
}

static bool is_good_output(const char *output) {
    char parent[PATH_MAX];
    const char *slash = strrchr(output, '/'), *name = slash ? slash + 1 : output;
    if (strchr("-~", *output) || strchr(".", *name) || strlen(name) > LONGEST_FOLDER_NAME || strstr(output, "..")) return false;
    return snprintf(parent, sizeof parent, "%.*s.", (int)(name - output), output) < (int)sizeof parent && has_room(parent);
}

/* NULL if there is an option that the agent must check. */
static char **command_in(char **argv) {
    for (argv++; *argv && **argv == '-' && strcmp(*argv, "--"); argv++) {
        const char *output = !strcmp(*argv, "--output") ? *++argv : !strncmp(*argv, "--output=", 9) ? *argv + 9 : NULL;
        if (!output || !is_good_output(output)) return NULL;
    }
    argv += *argv && !strcmp(*argv, "--");
    return *argv ? argv : NULL;
}

/* Where execvp will find it. */
static bool find_program(const char *name, char path[PATH_MAX]) {
    if (strchr(name, '/')) return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && !access(path, X_OK);
    for (const char *folder = getenv("PATH"), *end; folder && *folder; folder = end + (*end == ':')) {
        end = strchrnul(folder, ':');
        if (end == folder) return false;
        if (snprintf(path, PATH_MAX, "%.*s/%s", (int)(end - folder), folder, name) < PATH_MAX && !access(path, X_OK)) return true;
    }
    return false;
}

/* Fills in the loader of a dynamically linked program. False for one that needs more than LD_PRELOAD, or ignores it. */
static bool read_loader(const char *path, char loader[PATH_MAX]) {
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return false;
    bool is_plain = !fstat(file, &status) && S_ISREG(status.st_mode) && !(status.st_mode & (S_ISUID | S_ISGID));
    size_t size = is_plain ? (size_t)status.st_size : 0;
    char *image = size >= sizeof(Elf64_Ehdr) ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    if (image == MAP_FAILED) return false;
    const Elf64_Ehdr *header = (const void *)image;
    is_plain = !memcmp(image, ELFMAG "\2\1", SELFMAG + 2) && header->e_phoff == sizeof *header &&
               header->e_phnum <= (size - sizeof *header) / sizeof(Elf64_Phdr);
    *loader = '\0';
    const Elf64_Phdr *segments = (const void *)(header + 1);
    for (int i = 0; is_plain && i < header->e_phnum; i++) {
        size_t at = segments[i].p_offset, length = segments[i].p_filesz;
        is_plain = at <= size && length <= size - at;
        if (is_plain && segments[i].p_type == PT_INTERP) snprintf(loader, PATH_MAX, "%.*s", (int)length, image + at);
        /* The names of its libraries are in the segment that begins the file. */
        if (is_plain && segments[i].p_type == PT_LOAD && !at) is_plain = !memmem(image, length, "\0libasan.so", 11);
    }
    munmap(image, size);
    return is_plain && *loader;
}

/* We were built with the recorder, so a program that has our loader can load it. */
static bool is_ordinary(const char *name) {
    char path[PATH_MAX], its_loader[PATH_MAX], our_loader[PATH_MAX];
    if (!find_program(name, path)) return false;
    const char *file = strrchr(path, '/') + 1;
    bool may_be_a_launcher = strstr(file, "run") || strstr(file, "exec");
    return !may_be_a_launcher && read_loader(path, its_loader) && read_loader("/proc/self/exe", our_loader) && !strcmp(its_loader, our_loader);
}

/* The only one that is installed with this program. Some installations have two names for one Python. */
static bool find_recorder(void) {
    char program[PATH_MAX] = "", pattern[PATH_MAX + 64], other[PATH_MAX];
    if (readlink("/proc/self/exe", program, sizeof program - 1) <= 0 || strpbrk(program, "*?[\\")) return false;
    snprintf(pattern, sizeof pattern, "%s/../lib/python3*/*-packages/onlinetrace/libonlinetrace.so", dirname(program));
    glob_t found;
    if (glob(pattern, 0, NULL, &found)) return false;
    bool is_alone = realpath(found.gl_pathv[0], recorder);
    for (size_t i = 1; is_alone && i < found.gl_pathc; i++) is_alone = realpath(found.gl_pathv[i], other) && !strcmp(other, recorder);
    globfree(&found);
    return is_alone && !strpbrk(recorder, " :");
}

int count_own_words(char **argv) {
    char **command = getenv("ONLINETRACE_RECORDER") ? NULL : command_in(argv), folder[PATH_MAX];
    bool is_certain = command && getcwd(folder, sizeof folder) && has_room(".") && is_ordinary(*command) && find_recorder();
    return is_certain ? (int)(command - argv) : 0;
}

size_t write_default_answer(char *answer, size_t room, int own_words, const struct place *place, const char *socket, pid_t supervisor) {
    long events = MOST_EVENTS;
    while (events > LEAST_EVENTS && events * ranks_here(place) > EVENTS_OF_A_HOST) events /= 2;
    const char *preloads = getenv("LD_PRELOAD") ?: "", *layers = getenv("OPENCL_LAYERS") ?: "";
    int length = snprintf(answer, room,
                          "G%d%c%cLD_PRELOAD=%s%s%s%cOPENCL_LAYERS=%s%s%s%cONLINETRACE_RECORDER=socket=%s;events=%ld;bursts=%ld;"
                          "min_burst=20000;sampling=-1;pcontrol=0;cuda=0;size=%d;counters=instructions,cycles,cache-misses;agent=%d",
                          own_words, 0, 0, preloads, *preloads ? ":" : "", recorder, 0, layers, *layers ? ":" : "", recorder, 0,
                          socket, events, events / 4, atoi(place->size), (int)supervisor);
    return (size_t)length < room ? (size_t)length + 1 : 0;
}
