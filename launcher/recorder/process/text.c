#include "process/text.h"

#include <sys/uio.h>
#include <unistd.h>

#include "process/memory.h"

size_t peek(word address, void *into, size_t bytes) {
    KEEP_ERRNO;
    ssize_t got = process_vm_readv(header->pid, &(struct iovec){into, bytes}, 1, &(struct iovec){(void *)address, bytes}, 1, 0);
    return got < 0 ? 0 : got;
}

void to_utf8(const void *letters, size_t width, size_t count, char *text, size_t size) {
    const char *last = text + size - 4;
    for (size_t i = 0; i < count && text < last; i++) {
        uint32_t letter = 0;
        memcpy(&letter, (const char *)letters + i * width, width);
        int more = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
        *text++ = more ? 0xff80 >> more | letter >> 6 * more : letter;
        while (more--) *text++ = 0x80 | (letter >> 6 * more & 0x3f);
    }
    *text = '\0';
}
