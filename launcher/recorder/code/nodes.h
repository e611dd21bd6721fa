/* Stacks are kept as a tree, which any thread reads without a lock: the root is the MPI function, and each
   node a return address, up to the caller of the application's first function that is too large for a wrapper. */
#pragma once

#include "code/modules.h"
#include "code/unwind.h"

enum { FURTHER_UP = -1, NOT_THE_USERS = -2 };

struct node {
    word key;
    const struct node *parent;
    struct node *next;   /* in its bucket */
    struct node *latest; /* the child last asked for */
    int site;            /* or one of the above */
    uint8_t role, depth;
    bool works; /* it is no wrapper, so the stack ends with its caller */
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
