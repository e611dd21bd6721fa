/* Stands in for dlopen and dlclose, to learn when code comes and goes. */
#include <dlfcn.h>

#include "code/code_files.h"
#include "core/binding.h"
#include "core/writer.h"
#include "openmp/runtimes.h"

/* Returns the real dlopen. */
__attribute__((used)) void *before_dlopen(const char *path, int flags) {
    static void *real;
    KEEP_ERRNO;
    bool is_global = path && flags & RTLD_GLOBAL;
    if (is_global) show_wrappers();
    note_global_runtime(is_global);
    return real ?: (real = next_symbol("dlopen"));
}

/* dlopen searches the folders of whoever its return address is in. So it is jumped to, which C cannot promise. */
__asm__(".text\n .globl dlopen\n .type dlopen, %function\n .p2align 4\n"
        "dlopen:\n .cfi_startproc\n"
#ifdef __x86_64__
        "endbr64\n sub $24, %rsp\n .cfi_adjust_cfa_offset 24\n mov %rdi, (%rsp)\n mov %rsi, 8(%rsp)\n"
        "call before_dlopen\n"
        "mov (%rsp), %rdi\n mov 8(%rsp), %rsi\n add $24, %rsp\n .cfi_adjust_cfa_offset -24\n jmp *%rax\n"
#else
        "hint 34\n stp x0, x1, [sp, -32]!\n .cfi_adjust_cfa_offset 32\n str x30, [sp, 16]\n .cfi_offset x30, -16\n"
        "bl before_dlopen\n mov x16, x0\n"
        "ldr x30, [sp, 16]\n .cfi_restore x30\n ldp x0, x1, [sp], 32\n .cfi_adjust_cfa_offset -32\n br x16\n"
#endif
        ".cfi_endproc\n .size dlopen, . - dlopen\n");

EXPORT int dlclose(void *handle) {
    static int (*real)(void *);
    if (!real) real = next_symbol("dlclose");
    int result = real(handle);
    if (forget_unloaded()) forget_routes();
    return result;
}
