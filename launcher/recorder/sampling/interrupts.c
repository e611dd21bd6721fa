#include "sampling/interrupts.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The application's own handlers may come to run on our stack. Only the pages that are used take memory. */
enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10, LEAST_STACK_BYTES = 16 << 10, SPARE_STACKS = 64 };

static struct action glibcs;
static void (*take_sample)(const siginfo_t *, const ucontext_t *);

static void on_signal(int number, siginfo_t *about, void *context) {
    KEEP_ERRNO;
    if (about->si_code != SI_TKILL) take_sample(about, context);
    else if ((word)glibcs.handler > (word)SIG_IGN) glibcs.handler(number, about, context);
}

#ifdef __x86_64__
/* Debuggers and unwinders know the return from a handler by these very instructions. */
enum { HAS_RESTORER = 0x04000000 };
void return_from_signal(void);
__asm__(".text\n .globl return_from_signal\n .hidden return_from_signal\n nop\n"
        "return_from_signal:\n movq $15, %rax\n syscall\n");
#else
enum { HAS_RESTORER };
#define return_from_signal NULL
#endif

bool swap_action(int number, const struct action *wanted, struct action *before) {
    KEEP_ERRNO;
    return !syscall(SYS_rt_sigaction, number, wanted, before, sizeof(uint64_t));
}

bool catch_signal(int number, void (*handler)(int, siginfo_t *, void *), bool restarts) {
    struct action ours = {handler, SA_SIGINFO | restarts * SA_RESTART | SA_ONSTACK | HAS_RESTORER, return_from_signal, UINT64_MAX};
    return swap_action(number, &ours, NULL);
}

bool catch_samples(void (*handler)(const siginfo_t *, const ucontext_t *)) {
    struct action present;
    if (!swap_action(SAMPLE_SIGNAL, NULL, &present)) return false;
    if (present.handler == on_signal) return true;
    glibcs = present;
    take_sample = handler;
    return catch_signal(SAMPLE_SIGNAL, on_signal, true);
}

static PER_THREAD char *own_stack; /* with its guard */
static char *spare_stacks[SPARE_STACKS];

static char *new_stack(void) {
    for (char **spare = spare_stacks, *stack; spare < spare_stacks + SPARE_STACKS; spare++)
        if (OBSERVE(*spare) && (stack = __atomic_exchange_n(spare, NULL, __ATOMIC_ACQUIRE))) return stack;
    char *stack = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return NULL;
    mprotect(stack, GUARD_BYTES, PROT_NONE);
    return stack;
}

bool is_large_enough(const stack_t *stack) { return !(stack->ss_flags & SS_DISABLE) && stack->ss_size >= LEAST_STACK_BYTES; }

bool ensure_signal_stack(void) {
    KEEP_ERRNO;
    stack_t present;
    if (syscall(SYS_sigaltstack, NULL, &present)) return false;
    if (!(present.ss_flags & SS_DISABLE)) return is_large_enough(&present);
    if (!own_stack && !(own_stack = new_stack())) return false;
    return !syscall(SYS_sigaltstack, &(stack_t){.ss_sp = own_stack + GUARD_BYTES, .ss_size = STACK_BYTES}, NULL);
}

void release_signal_stack(void) {
    KEEP_ERRNO;
    stack_t present;
    char *stack = own_stack;
    if (!stack || syscall(SYS_sigaltstack, NULL, &present)) return;
    if (present.ss_sp == stack + GUARD_BYTES && syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL)) return;
    own_stack = NULL;
    for (char **spare = spare_stacks; spare < spare_stacks + SPARE_STACKS; spare++)
        if (__sync_bool_compare_and_swap(spare, NULL, stack)) return;
    munmap(stack, GUARD_BYTES + STACK_BYTES);
}
