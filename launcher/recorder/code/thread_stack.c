#include "code/thread_stack.h"

#include <sys/auxv.h>

#include "system/guard.h"
#include "system/mappings.h"

/* The first thread's stack may have grown since, down to `lowest`. */
static PER_THREAD struct {
    word lowest, start, end;
} stack;

/* Finds the stack from an address that is known to lie just above its frames: the bytes of AT_RANDOM in the first
   thread, and a thread-local variable in any other. A stack can be several adjacent mappings, since a network's
   driver splits it when it pins a buffer there. */
static COLD void measure_stack(void) {
    KEEP_ERRNO;
    bool is_first = syscall(SYS_gettid) == getpid();
    word end = is_first ? getauxval(AT_RANDOM) : (word)&stack;
    struct mapping mapping;
    GUARD(&reading_mappings);
    if (!find_mapping(end, &mapping)) return;
    stack.lowest = is_first ? mapping.end_below : mapping.readable_from;
    stack.start = mapping.readable_from;
    stack.end = end;
}

word stack_end(word sp) {
    if (unlikely(!stack.end || (stack.lowest <= sp && sp < stack.start))) measure_stack();
    return stack.start <= sp && sp < stack.end ? stack.end : 0;
}
