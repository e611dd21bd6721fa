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

/* The number of the site that called `function` (a CALL_ number), or NOT_THE_USERS. */
int find_site(int function, struct frame);

/* The site that stands for every place that the tables have no room for. */
int placeless_site(int function);

/* A Python instruction's node, or NULL if it is new or there is no room. */
const struct node *find_instruction(const void *code, int instruction);
const struct node *add_instruction(const void *code, int instruction, const char *file, int line);
