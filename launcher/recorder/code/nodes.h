/* The stacks that have been seen, as a tree that any thread reads without a lock. A root is an MPI function, and each
   node below it is the next return address up the stack. A path ends at the caller of the application's first
   function that is too large to be a mere wrapper. */
#pragma once

#include "code/modules.h"
#include "code/unwind.h"

/* In place of a site's number: the stack must be unwound further, or the call was made by MPI itself. */
enum { FURTHER_UP = -1, NOT_THE_USERS = -2 };

struct node {
    word key;
    const struct node *parent;
    struct node *next;   /* in its bucket */
    struct node *latest; /* the child last asked for */
    int site;            /* or one of the above */
    uint8_t role, depth;
    bool does_work; /* its function is more than a wrapper, so the path ends with its caller */
    struct rule rule;
    struct place place;
    struct origin origin;
};

HOT bool has_key(const struct node *node, word key) { return node->key == key && is_current(node->origin); }

struct node *find_node(const void *parent, word key);

/* The lock for adding nodes, sites and modules. Inserting a node needs it. */
extern bool adding_sites;
bool has_room_for_node(void);
struct node *insert_node(struct node draft);
