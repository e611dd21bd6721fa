/* Each call of probe() stands for an MPI call. The tests find the lines by their comments. */
void probe(void);

static inline __attribute__((always_inline)) void inlined(void) {
    probe(); /* inlined */
}

__attribute__((noinline)) static void hidden(void) {
    probe(); /* hidden */
}

int main(void) {
    probe(); /* direct */
    inlined(); /* calls inlined */
    hidden(); /* calls hidden */
    return 0;
}
