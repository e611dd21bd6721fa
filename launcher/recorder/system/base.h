/* What every file of the recorder uses. */
#pragma once

#include <errno.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "calls.h"
#include "layout.h"

/* Every MPI argument is an integer or a pointer, so all are passed on as machine words. */
typedef uintptr_t word;

#define EXPORT __attribute__((visibility("default")))
#define HOT static inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Whoever sees the published value also sees everything written before it. */
#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define OBSERVE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

/* The application may read errno after an MPI call, so a function that could set it starts with this. */
#define KEEP_ERRNO __attribute__((cleanup(restore_errno))) int kept_errno = errno
static inline void restore_errno(const int *kept) { errno = *kept; }

HOT bool try_lock(bool *lock) { return !__atomic_test_and_set(lock, __ATOMIC_ACQUIRE); }
HOT void unlock(bool *lock) { __atomic_clear(lock, __ATOMIC_RELEASE); }
HOT void lock(bool *lock) {
    while (unlikely(!try_lock(lock))) sched_yield();
}

static inline bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

/* Hashes a key to an index of a table with 2^bits entries. It is quick, and keys may collide. */
HOT unsigned slot_of(uint64_t key, int bits) { return key * 0x9e3779b97f4a7c15u >> (64 - bits); }

/* Adds a value to a hash that serves as an id, and so must practically never collide. */
static inline uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ hash >> 31) * 0x9e3779b97f4a7c15u + value + 1;
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9u;
    return hash ^ hash >> 32;
}

static inline uint64_t mix_text(uint64_t hash, const char *text) {
    while (*text) hash = mix(hash, (unsigned char)*text++);
    return hash;
}

/* A fixed pool of structs with a `next` pointer. Its pages are touched only as it fills. */
#define POOL(type, capacity) struct { type *unused; size_t used; type items[capacity]; }
#define POOL_TAKE(pool)                                                              \
    ({                                                                               \
        __auto_type taken = (pool).unused;                                           \
        if (likely(taken)) (pool).unused = taken->next;                              \
        else if ((pool).used < LENGTH((pool).items)) taken = &(pool).items[(pool).used++]; \
        taken;                                                                       \
    })
#define POOL_GIVE(pool, item) ((item)->next = (pool).unused, (pool).unused = (item))
