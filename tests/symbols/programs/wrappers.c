/* Each function calls probe(). The comment says whether it only passes that call on. */
#include <stdio.h>
#include <stdlib.h>

#ifndef KEPT
#define KEPT __attribute__((noinline))
#endif
void probe(void);
static volatile int busy, failed;

__attribute__((noinline)) static void work(void) { while (busy) busy--; }

KEPT static void plain(void) { probe(); busy = 0; } /* wrapper */
KEPT static void checking(void) { probe(); if (failed) { perror("probe"); abort(); } } /* wrapper */
KEPT static void looping(void) { while (busy) busy--; probe(); } /* works */
KEPT static void calling(void) { work(); probe(); } /* works */
KEPT static void sometimes_calling(void) { if (busy) work(); probe(); } /* works */
KEPT static void calling_out(void) { probe(); fflush(stdout); } /* works */

int main(void) {
    plain();
    checking();
    looping();
    calling();
    sometimes_calling();
    calling_out();
    return 0;
}
