/* Reading the application's strings. */
#pragma once

#include "system/base.h"

/* Copies memory that may not be there. Returns how many bytes were. */
size_t peek(word address, void *into, size_t bytes);

/* Letters of `width` bytes each, cut short to fit. */
void to_utf8(const void *letters, size_t width, size_t count, char *text, size_t size);
