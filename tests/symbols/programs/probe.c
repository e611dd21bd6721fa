/* Prints the two frames above it as the recorder would: module, and ELF address inside the call. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>

void probe(void) {
    void *frames[3];
    backtrace(frames, 3);
    for (int i = 1; i < 3; i++) {
        Dl_info info;
        struct link_map *module;
        dladdr1(frames[i], &info, (void **)&module, RTLD_DL_LINKMAP);
        printf("%s\t%lu\t", info.dli_fname, (unsigned long)frames[i] - 1 - module->l_addr);
    }
    puts("");
}
