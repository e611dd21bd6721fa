#include "python/python_samples.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/labels.h"
#include "process/sampler.h"
#include "process/state.h"
#include "python/cpython.h"
#include "python/python_frames.h"
#include "system/clock.h"
#include "system/kernel.h"

enum { KNOWN_BITS = 9, STACK_BYTES = 1 << 18, IDLE_MS = 100 };

struct known_code {
    struct python_code code;
    struct label *label; /* NULL until it is needed */
    bool is_applications;
};

/* NULL if this is no code object, or no longer one. A library's function gets a label only if it `needs_label`. */
static const struct known_code *describe(word address, bool needs_label) {
    static struct known_code codes[1 << KNOWN_BITS];
    struct known_code *known = &codes[slot_of(address, KNOWN_BITS)];
    struct python_code code;
    static char name[256], file[1024];
    if (!read_code(address, &code)) return NULL;
    /* Addresses are used again, as by one module's code after another's. */
    bool same = known->code.address == address && known->code.name == code.name && known->code.file == code.file &&
                known->code.lines == code.lines && known->code.first_line == code.first_line;
    if (same && (known->label || !needs_label)) return known;
    if (!read_string(code.name, name, sizeof name) || !read_string(code.file, file, sizeof file)) return NULL;
    *known = (struct known_code){code, NULL, is_own_python(file)};
    if (known->is_applications || needs_label) known->label = find_label(LABELLED_PYTHON, name, file, code.first_line);
    return known;
}

/* The code of the application's innermost frame; or if no frame is the application's, of the innermost of all. */
static const struct known_code *running_code(word *frame) {
    word innermost = *frame = current_frame();
    const struct known_code *known;
    for (int depth = 0; *frame && depth < DEEPEST_LIBRARY; depth++, *frame = calling_frame(*frame))
        if ((known = describe(code_of(*frame), false)) && known->is_applications) return known;
    return (*frame = innermost) ? describe(code_of(innermost), true) : NULL;
}

/* From Linux 6.12 on, a thread that asks for short time slices gets the core as soon as it wakes. */
static void ask_for_short_turns(void) {
    struct { uint32_t size, policy; uint64_t flags; int32_t nice; uint32_t priority; uint64_t turn_ns, others[2]; } now;
    if (syscall(SYS_sched_getattr, 0, &now, sizeof now, 0) || now.policy != SCHED_OTHER) return;
    now.turn_ns = 100000;
    syscall(SYS_sched_setattr, 0, &now, 0);
}

static void *keep_sampling(void *unused) {
    static uint8_t table[LONGEST_LINE_TABLE];
    struct pollfd event = {.events = POLLIN};
    ask_for_short_turns();
    while (OBSERVE(recording) && (event.fd = number_of(&sampler)) >= 0) {
        if (kernel_poll(&event, 10 * IDLE_MS) <= 0) continue;
        if (event.revents != POLLIN) { /* the agent has not mapped the samples yet, or has gone */
            kernel_poll(NULL, IDLE_MS);
            continue;
        }
        struct range sample = {.start = ticks()};
        word frame;
        const struct known_code *running = running_code(&frame);
        if (!running) continue;
        sample.end = ticks();
        sample.bytes = line_of(frame, &running->code, table);
        add_range(LABELLED_PYTHON, running->label, sample);
    }
    if (OBSERVE(recording)) note(NOTE_NO_PYTHON_SAMPLES);
    return unused;
}

static bool start_thread(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(&thread, &attributes, keep_sampling, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

COLD void sample_python(void) {
    static bool tried;
    KEEP_ERRNO;
    if (tried || number_of(&sampler) < 0) return;
    tried = true;
    if (!learn_frames() || !start_thread()) note(NOTE_NO_PYTHON_SAMPLES);
}
