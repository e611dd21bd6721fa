#include "code/nodes.h"

#include "process/memory.h"

enum { BUCKET_BITS = 12 };

static POOL(struct node, 8 * MAX_SITES) nodes;
static struct node *buckets[1 << BUCKET_BITS];
bool adding_sites;

HOT struct node **bucket_of(const void *parent, word key) {
    return &buckets[slot_of(key ^ (word)parent << 20, BUCKET_BITS)];
}

struct node *find_node(const void *parent, word key) {
    struct node *node = OBSERVE(*bucket_of(parent, key));
    while (node && (node->parent != parent || !has_key(node, key))) node = node->next;
    return node;
}

struct node *insert_node(struct node draft) {
    struct node *node = POOL_TAKE(nodes), **bucket = bucket_of(draft.parent, draft.key);
    *node = draft;
    node->next = *bucket;
    PUBLISH(*bucket, node);
    return node;
}

bool has_room_for_node(void) {
    if (nodes.used == LENGTH(nodes.items)) note(NOTE_SITES_FULL);
    return nodes.used < LENGTH(nodes.items);
}
