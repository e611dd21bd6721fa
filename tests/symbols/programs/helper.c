/* Each call of probe() stands for an MPI call. The tests find the lines by their comments. */
void probe(void);
static volatile int busy;

static inline __attribute__((always_inline)) void inlined(void) {
    probe(); /* inlined */
    while (busy) busy--;
}

__attribute__((noinline)) static void hidden(void) {
    probe(); /* hidden */
    while (busy) busy--;
}

int main(void) {
    probe(); /* direct */
    inlined(); /* calls inlined */
    hidden(); /* calls hidden */
    return 0;
}
