/* The signal by which a thread is sampled, and the stack that its handler runs on.

   It is the one that glibc keeps for itself, to pass setuid on to all threads. An application can neither catch it,
   block it nor wait for it, so none of its own signals or masks is touched. glibc's handler ignores what a timer sends,
   and ours passes glibc's signals on to it. */
#pragma once

#include <signal.h>

#include "system/base.h"

enum { SAMPLE_SIGNAL = 33 };

/* As the kernel has it. */
struct action {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* These go past the C library, and whatever stands in for it. Our handlers run with all signals blocked. */
bool swap_action(int number, const struct action *wanted, struct action *before);
bool catch_signal(int number, void (*handler)(int, siginfo_t *, void *), bool restarts);

/* glibc sets its own handler when the first thread is created, so call
   this again after that, in one thread at a time. */
bool catch_samples(void (*handler)(const siginfo_t *, const ucontext_t *));

/* Gives the calling thread a stack for signals, unless it has one. Its own stack may have no room to spare. False if
   it is left without one that is large enough. */
bool ensure_signal_stack(void);
bool is_large_enough(const stack_t *);

/* As the calling thread ends. */
void release_signal_stack(void);
