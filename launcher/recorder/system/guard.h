/* GUARD holds a lock until the end of the block, for work that is seldom done. It blocks signals meanwhile, because a
   handler may call MPI_Abort or exit, and would then wait for a lock that its own thread holds. The signal that
   cancels a thread is blocked too. */
#pragma once

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "system/base.h"

struct guard {
    bool *lock;
    uint64_t blocked_before;
};

static inline struct guard raise_guard(bool *wanted) {
    /* Blocking a signal that the thread itself causes would kill the process. */
    uint64_t blocked = ~(1ul << (SIGSEGV - 1) | 1ul << (SIGBUS - 1) | 1ul << (SIGSYS - 1));
    struct guard guard = {wanted, 0};
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &guard.blocked_before, sizeof blocked);
    lock(wanted);
    return guard;
}

static inline void drop_guard(const struct guard *guard) {
    unlock(guard->lock);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &guard->blocked_before, NULL, sizeof guard->blocked_before);
}

#define GUARD(lock) __attribute__((cleanup(drop_guard))) struct guard guard = raise_guard(lock)
