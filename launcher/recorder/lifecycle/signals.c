#include "lifecycle/signals.h"

#include <sys/resource.h>

#include "process/agent.h"
#include "process/state.h"
#include "sampling/interrupts.h"
#include "sampling/registers.h"
#include "sampling/samples.h"
#include "system/guard.h"
#include "system/kernel.h"
#include "system/objects.h"
#include "system/readable.h"

enum {
    FAULTS = 1 << SIGSEGV | 1 << SIGBUS | 1 << SIGFPE | 1 << SIGILL | 1 << SIGABRT,
    /* These are left alone if the application handles them. */
    REQUESTS = 1 << SIGTERM | 1 << SIGINT | 1 << SIGHUP | 1 << SIGXCPU,
};

/* A batch system may kill the agent as soon as the ranks have gone. Their report is wanted most just then. */
enum { FAULT_SECONDS = 3, REQUEST_SECONDS = 10 };

static struct action applications[NSIG];
static pid_t watched, dying; /* a child inherits these, and after vfork shares them */
static bool busy;

static bool is_among(int number, unsigned signals) { return (unsigned)number < 8 * sizeof signals && signals >> number & 1; }
static bool is_default(const struct action *action) { return (word)action->handler == (word)SIG_DFL; }

static bool is_limited(int resource) {
    struct rlimit limit;
    return !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

static unsigned judge(int number, const siginfo_t *about, const ucontext_t *context, int error) {
    enum { NEEDED_BYTES = 4096 };
    const struct action *action = &applications[number];
    forget_readable();
    bool overflows = number == SIGSEGV && about->si_code > 0 && !is_readable(stack_pointer(context) - NEEDED_BYTES, NEEDED_BYTES + 1);
    bool is_refused = is_among(number, FAULTS) && error == ENOMEM && (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA));
    bool is_certain = is_default(action) || (overflows && !(action->flags & SA_ONSTACK)); /* the handler has no room to run */
    return is_certain * ENDED_FOR_CERTAIN | overflows * ENDED_BY_OVERFLOW | is_refused * ENDED_REFUSED_MEMORY;
}

static void on_signal(int number, siginfo_t *about, void *context) {
    KEEP_ERRNO;
    if (getpid() == watched && recording) {
        unsigned how = judge(number, about, context, kept_errno);
        if (how & ENDED_FOR_CERTAIN) PUBLISH(dying, watched);
        leave_last_words(context, number, how);
        if (how & ENDED_FOR_CERTAIN && tell_agent("E", -1)) await_agent(is_among(number, FAULTS) ? FAULT_SECONDS : REQUEST_SECONDS);
    }
    swap_action(number, &applications[number], NULL);
    long thread = syscall(SYS_gettid);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, number, about)) syscall(SYS_tgkill, getpid(), thread, number);
}

void give_way_to_signal(void) {
    for (int waited = 0; OBSERVE(dying) == getpid() && waited <= REQUEST_SECONDS; waited++) kernel_poll(NULL, 1000);
}

static void step_aside(int number) {
    struct action present;
    if (swap_action(number, NULL, &present) && present.handler == on_signal) swap_action(number, &applications[number], NULL);
}

/* The first process of a container is not ended by a request. */
static void step_in(int number) {
    struct action present;
    if (!swap_action(number, NULL, &present) || present.handler == on_signal || (word)present.handler == (word)SIG_IGN) return;
    if (is_among(number, REQUESTS) && (!is_default(&present) || watched == 1)) return;
    applications[number] = present;
    catch_signal(number, on_signal, present.flags & SA_RESTART);
}

void watch_signals(void) {
    if (watched != getpid()) unlock(&busy);
    GUARD(&busy);
    watched = getpid();
    for (int number = 1; number < NSIG; number++)
        if (is_among(number, FAULTS | REQUESTS)) step_in(number);
}

typedef word setter(int number, word, word);

static word set_action(setter *real, int number, word a, word b) {
    if (!watched || !is_among(number, FAULTS | REQUESTS)) return real(number, a, b);
    if (watched != getpid()) return step_aside(number), real(number, a, b);
    GUARD(&busy);
    step_aside(number);
    word result = real(number, a, b);
    step_in(number);
    return result;
}

#define SETTERS(X) X(sigaction) X(signal) X(bsd_signal) X(sysv_signal) X(__sysv_signal)
#define WRAP(name)                                              \
    static setter *real_##name;                                 \
    EXPORT word wrapped_##name(int, word, word) __asm__(#name); \
    word wrapped_##name(int number, word a, word b) { return set_action(real_##name ?: next_symbol(#name), number, a, b); }
SETTERS(WRAP)

/* Finding a function takes the loader's lock, which a signal handler or a forked child cannot. */
__attribute__((constructor)) static void bind_setters(void) {
#define BIND(name) real_##name = next_symbol(#name);
    SETTERS(BIND)
}
