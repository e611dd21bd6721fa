/* A file's call frame information (.eh_frame; DWARF 5, section 6.4): for each address, where its caller's registers are. */
#pragma once

#include "system/objects.h"

/* DWARF's numbers. Of the registers that a function must restore, those that compilers find a frame by are followed. */
#ifdef __x86_64__
enum { FP = 6, SP = 7, RETURN_ADDRESS = 16, REGISTERS = 17 };
static const uint8_t followed_registers[] = {RETURN_ADDRESS, FP, 3, 12, 13, 14, 15};
#elif defined __aarch64__
enum { FP = 29, RETURN_ADDRESS = 30, SP = 31, REGISTERS = 32 };
static const uint8_t followed_registers[] = {RETURN_ADDRESS, FP, 19};
#else
#error "The recorder runs on x86-64 and aarch64."
#endif
enum { SAVED_PC, SAVED_FP }; /* indices of `followed_registers` */

/* `value` is an offset from the frame's top, a register, or where an expression is. That gives the register's address. */
struct saved {
    enum { UNCHANGED, UNDEFINED, IN_FRAME, IN_REGISTER, BY_EXPRESSION, ELSEWHERE } how;
    int32_t value;
};

enum { FROM_EXPRESSION = -1, FROM_NOTHING = -2 };

/* The frame's top is a register, `base`, plus `offset`; or the value of the expression at `offset`. */
struct row {
    int32_t base, offset;
    struct saved saved[LENGTH(followed_registers)];
};

struct frame_description {
    struct row row;
    const uint8_t *entry; /* expressions are at offsets from here, and begin with their length */
    word function;
    uint32_t bytes; /* of the function */
    bool is_signal; /* its caller was interrupted, and made no call */
};

/* False if the file says nothing of this address. */
bool describe_frame(const struct object *, word address, struct frame_description *);

/* The same from a file's .eh_frame_hdr, wherever that is mapped. The address must lie as far from it as in the file. */
bool describe_by_table(const void *table, word address, struct frame_description *);

/* Reads a number of variable length, and moves past it. */
int64_t read_leb128(const uint8_t **at, bool is_signed);
