/* One function, called NAME, that computes for about a millisecond. */
static void NAME(void) {
    for (volatile long i = 0; i < 1000000; i++) continue;
}

void (*entry)(void) = NAME;
