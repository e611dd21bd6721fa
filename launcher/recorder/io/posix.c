#include "io/posix.h"

#include <stdio.h>

#include "core/writer.h"
#include "io/open_files.h"
#include "system/clock.h"
#include "system/objects.h"

/* Every argument is an integer or a pointer. Surplus ones are harmless, also to a variadic function. */
#define WORDS word a, word b, word c, word d, word e, word f
#define UNUSED (void)a, (void)b, (void)c, (void)d, (void)e, (void)f
typedef long function(word, word, word, word, word, word);

/* glibc 2.28 has all of these. Wrapping a newer one would offer a program what its C library lacks. */
#define WRAPPED(X)                                                                                              \
    X(read, reads) X(pread, reads) X(pread64, reads) X(readv, reads) X(preadv, reads) X(preadv64, reads)        \
    X(preadv2, reads) X(preadv64v2, reads) X(__read_chk, reads) X(__pread_chk, reads) X(__pread64_chk, reads)   \
    X(write, writes) X(pwrite, writes) X(pwrite64, writes) X(writev, writes) X(pwritev, writes)                 \
    X(pwritev64, writes) X(pwritev2, writes) X(pwritev64v2, writes)                                             \
    X(copy_file_range, copies) X(splice, copies) X(sendfile, sends) X(sendfile64, sends)                        \
    X(fsync, syncs) X(fdatasync, syncs) X(sync_file_range, syncs)                                               \
    X(ftruncate, resizes) X(ftruncate64, resizes) X(fallocate, resizes) X(fallocate64, resizes)                 \
    X(posix_fallocate, resizes) X(posix_fallocate64, resizes)                                                   \
    X(open, opens) X(open64, opens) X(openat, opens) X(openat64, opens) X(creat, opens) X(creat64, opens)       \
    X(__open_2, opens) X(__open64_2, opens) X(__openat_2, opens) X(__openat64_2, opens)                         \
    X(fopen, opens_stream) X(fopen64, opens_stream) X(freopen, opens_stream) X(freopen64, opens_stream)         \
    X(close, closes) X(dup2, replaces) X(dup3, replaces)

HOT bool is_counting(void) { return recording && !paused && !inside_mpi(); }

/* The real function may never return, if its thread is cancelled or jumps out of a signal handler.
   So here and below, nothing is held or half done while it runs. */
HOT long use(function *real, int descriptor, int access, WORDS) {
    if (!is_counting()) return real(a, b, c, d, e, f);
    int64_t start = ticks();
    long result = real(a, b, c, d, e, f);
    int64_t end = ticks();
    struct open_file *file = is_counting() ? file_at(descriptor, end) : NULL;
    if (file) count_access(file, access, start, end, access <= ACCESS_WRITE && result > 0 ? result : 0);
    return result;
}

HOT long reads(function *real, WORDS) { return use(real, a, ACCESS_READ, a, b, c, d, e, f); }
HOT long writes(function *real, WORDS) { return use(real, a, ACCESS_WRITE, a, b, c, d, e, f); }
HOT long syncs(function *real, WORDS) { return use(real, a, ACCESS_SYNC, a, b, c, d, e, f); }
HOT long resizes(function *real, WORDS) { return use(real, a, ACCESS_OTHER, a, b, c, d, e, f); }

/* The two files get half of the time each. With a pipe or a socket at one end, all of the time may be waiting for its
   peer, so then only the bytes are counted. */
static long copy(function *real, int from, int to, WORDS) {
    if (!is_counting()) return real(a, b, c, d, e, f);
    int64_t start = ticks();
    long result = real(a, b, c, d, e, f);
    int64_t end = ticks(), bytes = result > 0 ? result : 0;
    if (!is_counting()) return result;
    struct open_file *source = file_at(from, end), *target = file_at(to, end);
    if (!source || !target) start = end;
    int64_t middle = start + (end - start) / 2;
    if (source) count_access(source, ACCESS_READ, start, middle, bytes);
    if (target) count_access(target, ACCESS_WRITE, middle, end, bytes);
    return result;
}

HOT long copies(function *real, WORDS) { return copy(real, a, c, a, b, c, d, e, f); }
HOT long sends(function *real, WORDS) { return copy(real, b, a, a, b, c, d, e, f); }

static long open_with(function *real, bool is_stream, WORDS) {
    if (!recording) return real(a, b, c, d, e, f);
    int64_t start = ticks();
    long result = real(a, b, c, d, e, f);
    int64_t end = ticks();
    int descriptor = !is_stream ? (int)result : result ? ((FILE *)result)->_fileno : -1;
    if (descriptor < 0) return result;
    doubt_descriptor(descriptor);
    struct open_file *file = is_counting() ? opened_file_at(descriptor) : NULL;
    if (file) count_access(file, ACCESS_OPEN, start, end, 0);
    return result;
}

HOT long opens(function *real, WORDS) { return open_with(real, false, a, b, c, d, e, f); }
HOT long opens_stream(function *real, WORDS) { return open_with(real, true, a, b, c, d, e, f); }

/* Once it is closed, another thread may be given its number. So what is known of it is copied before. */
static long close_with(function *real, int descriptor, word argument) {
    struct open_file *known = is_counting() ? closing_file_at(descriptor) : NULL, file = known ? *known : (struct open_file){0};
    doubt_descriptor(descriptor);
    int64_t start = known ? ticks() : 0;
    long result = real(argument, 0, 0, 0, 0, 0);
    if (known) count_access(&file, ACCESS_CLOSE, start, ticks(), 0);
    return result;
}

#define closes(real, descriptor, ...) close_with(real, descriptor, descriptor)

HOT long replaces(function *real, WORDS) {
    long result = real(a, b, c, d, e, f);
    doubt_descriptor(b);
    return result;
}

static long lacking(WORDS) {
    UNUSED;
    errno = ENOSYS;
    return -1;
}

/* Another library's constructor may do I/O before ours has run. */
#define WRAP(name, behaviour)                                                      \
    static function *real_##name;                                                  \
    static COLD function *bind_##name(void) { return real_##name = next_symbol(#name) ?: lacking; } \
    EXPORT long wrapped_##name(WORDS) __asm__(#name);                              \
    long wrapped_##name(WORDS) { return UNUSED, behaviour(real_##name ?: bind_##name(), a, b, c, d, e, f); }
WRAPPED(WRAP)

/* Finding a function takes the loader's lock, which a signal handler or a forked child cannot. */
__attribute__((constructor)) static void bind_posix(void) {
#define BIND(name, behaviour) bind_##name();
    WRAPPED(BIND)
}

static function *stream_read, *stream_write, *stream_close;

static long read_stream(FILE *stream, word data, word size) {
    return use(stream_read, stream->_fileno, ACCESS_READ, (word)stream, data, size, 0, 0, 0);
}

static long write_stream(FILE *stream, word data, word size) {
    return use(stream_write, stream->_fileno, ACCESS_WRITE, (word)stream, data, size, 0, 0, 0);
}

static long close_stream(FILE *stream) { return close_with(stream_close, stream->_fileno, (word)stream); }

/* glibc's streams reach the kernel through tables of functions. With our functions in those tables, we see each system
   call of fprintf, fwrite and the rest, and add nothing to the calls that only fill a buffer. */
static int follow_table(const char *name) {
    struct object libc;
    word *table = next_symbol(name);
    if (!table || !object_at((word)table, &libc)) return 0;
    const word swaps[][2] = {{(word)stream_read, (word)read_stream}, {(word)stream_write, (word)write_stream},
                             {(word)stream_close, (word)close_stream}};
    int swapped = 0;
    for (size_t at = 0; at < object_defines(&libc, name)->st_size / sizeof(word); at++)
        for (size_t i = 0; i < LENGTH(swaps); i++)
            if (table[at] && table[at] == swaps[i][0]) {
                poke(&libc, &table[at], swaps[i][1]);
                swapped += table[at] == swaps[i][1];
            }
    return swapped;
}

void follow_stdio(void) {
    stream_read = next_symbol("_IO_file_read");
    stream_write = next_symbol("_IO_file_write");
    stream_close = next_symbol("_IO_file_close");
    if (follow_table("_IO_file_jumps") < 3) note(NOTE_NO_STDIO);
    follow_table("_IO_wfile_jumps");
}
