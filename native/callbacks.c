// Calls a library's functions for many rows, for onlinetrace/export/otf2/calling.py.
#include <stdint.h>

enum { MOST_ARGUMENTS = 10 };

typedef uint64_t word;

// A function is given the most arguments, and ignores those that it lacks: on Linux, the caller clears them away.
struct caller {
    int (*function)(word, word, word, word, word, word, word, word, word, word);
    const word *first_argument;
    int64_t argument_count;
    const word *arguments;  // the others, of the calls that are still to make, one call after another
};

// `turns` says whose next call is made. Returns the first result that is not 0.
int64_t call_in_turn(int64_t count, const int64_t *turns, struct caller *callers) {
    word given[MOST_ARGUMENTS] = {0};
    for (int64_t turn = 0; turn < count; turn++) {
        struct caller *caller = &callers[turns[turn]];
        given[0] = *caller->first_argument;
        for (int64_t place = 1; place <= caller->argument_count; place++) given[place] = *caller->arguments++;
        int result = caller->function(given[0], given[1], given[2], given[3], given[4], given[5], given[6], given[7],
                                      given[8], given[9]);
        if (result) return result;
    }
    return 0;
}
