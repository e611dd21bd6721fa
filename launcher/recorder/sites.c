#include "sites.h"

#include "call.h"
#include "memory.h"
#include "python.h"

enum { BUCKET_BITS = 12, DEEPEST_BINDING = 8 };

static POOL(struct node, 4 * MAX_SITES) nodes;
static struct node *buckets[1 << BUCKET_BITS], roots[CALLS];
static bool adding;

HOT struct node **bucket_of(const void *parent, word key) {
    return &buckets[slot_of(key ^ (word)parent << 20, BUCKET_BITS)];
}

HOT struct node *look_up(const void *parent, word key) {
    struct node *node = OBSERVE(*bucket_of(parent, key));
    while (node && (node->key != key || node->parent != parent)) node = node->next;
    return node;
}

static struct node *insert(struct node draft) {
    struct node *node = POOL_TAKE(nodes), **bucket = bucket_of(draft.parent, draft.key);
    *node = draft;
    node->next = *bucket;
    PUBLISH(*bucket, node);
    return node;
}

static bool has_room(void) {
    if (nodes.used == LENGTH(nodes.items)) note(NOTE_SITES_FULL);
    return nodes.used < LENGTH(nodes.items);
}

/* Different stacks can name one site, so it is looked for first. Room is kept for the placeless ones. */
static int add_site(int function, struct place place, struct place caller, bool python) {
    const char *name = functions[function].symbol + 1;
    if (!place.file) caller = place;
    struct site wanted = {mix(mix(mix_text(0, name), place.hash), caller.hash) >> 1, place.offset, caller.offset,
                          intern(name), place.file, caller.file, python && place.file};
    int count = header->site_count;
    for (int site = 0; site < count; site++)
        if (header->sites[site].id == wanted.id) return site;
    if (place.file && count >= MAX_SITES - CALLS) {
        note(NOTE_SITES_FULL);
        return add_site(function, (struct place){0}, caller, false);
    }
    header->sites[count] = wanted;
    PUBLISH(header->site_count, count + 1);
    return count;
}

static struct node describe_native(int function, const struct node *parent, word pc) {
    struct node node = {.key = pc, .parent = parent, .site = FURTHER_UP, .depth = parent->depth + 1};
    node.role = locate(pc, &node.place);
    if (parent->depth && (parent->role == USER || parent->role == MPI4PY))
        node.site = add_site(function, parent->place, node.place, false);
    else if (node.role == LIBRARY && !parent->depth)
        node.site = NOT_THE_USERS;
    else if (!pc || node.depth > DEEPEST_BINDING || !find_rule(pc, &node.rule))
        node.site = add_site(function, node.place, (struct place){0}, false);
    return node;
}

/* In a Python stack, the keys are instructions' nodes. */
static struct node describe_python(int function, const struct node *parent, const struct node *instruction) {
    struct node node = {.key = (word)instruction, .parent = parent, .site = FURTHER_UP, .python = true};
    if (instruction) node.place = instruction->place;
    if (parent->python) node.site = add_site(function, parent->place, node.place, true);
    return node;
}

static COLD struct node *add_node(int function, const struct node *parent, word key, bool python) {
    KEEP_ERRNO;
    lock(&adding);
    struct node *node = look_up(parent, key);
    if (!node && has_room())
        node = insert(python ? describe_python(function, parent, (void *)key) : describe_native(function, parent, key));
    unlock(&adding);
    return node;
}

HOT struct node *child(int function, struct node *parent, word key, bool python) {
    struct node *node = OBSERVE(parent->latest);
    if (likely(node && node->key == key)) return node;
    node = look_up(parent, key) ?: add_node(function, parent, key, python);
    PUBLISH(parent->latest, node);
    return node;
}

/* Steps up the stack, and extends the shortcut or spoils it. */
HOT void climb(struct frame *frame, const struct rule *rule, word bottom, struct shortcut *shortcut) {
    int hop = shortcut->hops++;
    step(frame, rule);
    if (!hop) shortcut->from_fp = rule->base == FROM_FP;
    if (hop >= MOST_HOPS || !frame->pc || rule->base == STORED_AT_FP ||
        (hop && (shortcut->from_fp || rule->base != FROM_SP))) {
        shortcut->pc = 0;
        return;
    }
    shortcut->callers[hop] = frame->pc;
    shortcut->at[hop] = rule->pc_at + (shortcut->from_fp ? rule->offset : (int32_t)(frame->sp - bottom));
}

int find_site(int function, struct frame frame, struct shortcut *shortcut) {
    struct node *node = child(function, &roots[function], frame.pc, false);
    word bottom = frame.sp;
    shortcut->hops = 0;
    shortcut->pc = frame.pc;
    if (node && node->role == MPI4PY) {
        shortcut->pc = 0;
        for (int i = 0; node && python_stack[0] && i < 2; i++)
            node = child(function, node, (word)python_stack[i], true);
    }
    while (likely(node) && node->site == FURTHER_UP) {
        climb(&frame, &node->rule, bottom, shortcut);
        node = child(function, node, frame.pc, false);
    }
    if (!shortcut->hops) shortcut->pc = 0;
    return likely(node) ? node->site : placeless_site(function);
}

COLD int placeless_site(int function) {
    static int known[CALLS]; /* each site's number, plus one */
    if (!OBSERVE(known[function])) {
        lock(&adding);
        PUBLISH(known[function], 1 + add_site(function, (struct place){0}, (struct place){0}, false));
        unlock(&adding);
    }
    return known[function] - 1;
}

const struct node *find_instruction(const void *code, int instruction) { return look_up(code, instruction); }

COLD const struct node *add_instruction(const void *code, int instruction, const char *file, int line) {
    lock(&adding);
    const struct node *node = NULL;
    if (has_room()) node = insert((struct node){.key = instruction, .parent = code, .place = place_in(file, line)});
    unlock(&adding);
    return node;
}
