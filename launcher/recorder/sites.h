/* From a stack to a site. Stacks are kept as a tree, which any thread reads without a lock: the root is
   the MPI function, and each node a return address, up to the caller of the user's function. */
#pragma once

#include "modules.h"
#include "unwind.h"

enum { FURTHER_UP = -1, NOT_THE_USERS = -2 };

struct node {
    word key;
    const struct node *parent;
    struct node *next;   /* in its bucket */
    struct node *latest; /* the child last asked for */
    int site;            /* or one of the above */
    uint8_t role, depth;
    bool python;
    struct rule rule;
    struct place place;
};

/* How to recognise a stack again: its return addresses, and where each lies. Each address that matches
   vouches for the place of the next. `pc` is 0 if the stack is too deep, or has frames of varying size. */
enum { MOST_HOPS = 3 };
struct shortcut {
    word pc, callers[MOST_HOPS];
    int32_t at[MOST_HOPS]; /* from the stack pointer, or for the first from the frame pointer */
    uint8_t hops;
    bool from_fp;
};

HOT bool hop_matches(const struct shortcut *shortcut, word base, int hop) {
    return code_address(*(const word *)(base + shortcut->at[hop])) == shortcut->callers[hop];
}

HOT bool takes_shortcut(const struct shortcut *shortcut, struct frame frame) {
    if (shortcut->pc != code_address(frame.pc)) return false;
    word base = frame.sp;
    if (unlikely(shortcut->from_fp)) base = frame.fp;
    if (unlikely(!hop_matches(shortcut, base, 0))) return false;
    for (int hop = 1; unlikely(hop < shortcut->hops); hop++)
        if (!hop_matches(shortcut, base, hop)) return false;
    return true;
}

/* The number of the site that called `function` (a CALL_ number), or NOT_THE_USERS. */
int find_site(int function, struct frame, struct shortcut *);

/* The site that stands for every place that the tables have no room for. */
int placeless_site(int function);

/* A Python instruction's node, or NULL if it is new or there is no room. */
const struct node *find_instruction(const void *code, int instruction);
const struct node *add_instruction(const void *code, int instruction, const char *file, int line);
