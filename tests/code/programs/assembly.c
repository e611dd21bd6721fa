/* With -DLIBRARY: a kernel that takes room on the stack without describing that, as OpenBLAS's do, and its caller.
   Without: a program that spends its time there, and then in code that it has generated. */
#ifdef LIBRARY
__asm__(".text\n .type kernel, @function\n kernel:\n .cfi_startproc\n"
        "push %rbx\n mov %rsp, %rbx\n sub $33000, %rsp\n and $-4096, %rsp\n"
        "1: dec %rdi\n jnz 1b\n"
        "mov %rbx, %rsp\n pop %rbx\n ret\n .cfi_endproc\n .size kernel, . - kernel\n");
__attribute__((visibility("hidden"))) void kernel(long turns);
int multiply(long turns) { return kernel(turns), 0; }
#else
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>

int multiply(long turns);

int main(int argc, char **argv) {
    static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; /* dec, jnz, ret */
    void (*generated)(long) = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(generated, loop, sizeof loop);
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 50; step++) multiply(30000000), generated(10000000), MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
#endif
