/* Reading the application's strings. */
#pragma once

#include "system/base.h"

/* Copies memory that may not be there. Returns how many bytes were. */
size_t peek(word address, void *into, size_t bytes);

/* Converts `count` characters of `width` bytes each to UTF-8, cut short to fit into `size` bytes. */
void to_utf8(const void *letters, size_t width, size_t count, char *text, size_t size);
