#include "core/sites.h"

#include "code/thread_stack.h"
#include "core/binding.h"
#include "process/memory.h"
#include "python/python.h"
#include "system/guard.h"

enum { DEEPEST_STACK = 48, MOST_FRAMES = 16 };

struct stack {
    int depth;
    struct place places[MOST_FRAMES];
};

static struct node roots[CALLS];
static const struct stack no_stack;

/* The number of a stack's site, which is added unless another stack has given the same one. The table keeps room for
   one site without a place for each function. */
static int add_site(int function, const struct stack *stack, bool python) {
    static int frames_used;
    const char *name = call_symbols[function] + 1;
    uint64_t hash = mix(mix(mix_text(0, name), stack->places[0].hash), stack->places[1].hash);
    for (int i = 2; i < stack->depth; i++) hash = mix(hash, stack->places[i].hash);
    struct site wanted = {hash >> 1, intern(name), frames_used, stack->depth, python && stack->depth};
    int count = header->site_count;
    for (int site = 0; site < count; site++)
        if (header->sites[site].id == wanted.id) return site;
    if (stack->depth && (count >= MAX_SITES - CALLS || frames_used + stack->depth > MAX_STACK_FRAMES)) {
        note(NOTE_SITES_FULL);
        return add_site(function, &no_stack, false);
    }
    for (const struct place *place = stack->places; place < stack->places + stack->depth; place++)
        header->frames[frames_used++] = (struct stack_frame){place->offset, place->file, place->own};
    header->sites[count] = wanted;
    PUBLISH(header->site_count, count + 1);
    return count;
}

/* Beyond the first two frames, a library keeps only the one by which the application entered it. Its inner
   paths would make many sites that its user cannot tell apart. */
static int add_stack(int function, const struct node *outermost, bool python) {
    /* Under the lock, so that a thread with a small stack need not have room for them. */
    static const struct node *chain[DEEPEST_STACK + 1];
    static struct stack stack;
    memset(chain, 0, sizeof chain);
    memset(&stack, 0, sizeof stack);
    for (const struct node *node = outermost; node->depth; node = node->parent) chain[node->depth - 1] = node;
    for (const struct node **at = chain; *at && stack.depth < MOST_FRAMES; at++) {
        const struct node *node = at[0], *caller = at[1];
        if (node->role == BINDING && !stack.depth && caller) continue;
        if (!node->place.file) break;
        if (stack.depth < 2 || node->place.own || (caller && caller->place.own))
            stack.places[stack.depth++] = node->place;
    }
    return add_site(function, &stack, python);
}

static struct node describe_native(int function, const struct node *parent, const struct code_file *file, word pc) {
    struct node node = {.key = pc, .parent = parent, .site = FURTHER_UP, .depth = parent->depth + 1, .origin = origin_in(file)};
    size_t bytes = 0;
    node.role = locate(file, pc, &node.place);
    if (node.role == LIBRARY && !parent->depth)
        node.site = NOT_THE_USERS;
    else if (!file || parent->does_work || node.role == RUNTIME || node.depth == DEEPEST_STACK ||
             !find_rule(&file->object, pc, &node.rule, &bytes))
        node.site = add_stack(function, &node, false);
    node.does_work = node.role == MPI4PY || (node.place.own && bytes > LARGEST_WRAPPER);
    return node;
}

/* In Python, the key is the last node of a whole stack. */
static COLD struct node *add_node(int function, const struct node *parent, word key, bool python) {
    KEEP_ERRNO;
    if (!has_room_for_node()) return NULL;
    const struct code_file *file = python ? NULL : code_file_at(key);
    struct node *node;
    {
        GUARD(&adding_sites);
        if ((node = find_node(parent, key)) || !has_room_for_node()) return node;
        node = insert_node(
            python ? (struct node){.key = key, .parent = parent, .site = add_stack(function, (void *)key, true)}
                   : describe_native(function, parent, file, key));
    }
    if (node->role == MPI4PY) follow_python(&file->object);
    return node;
}

HOT struct node *child(int function, struct node *parent, word key, bool python) {
    struct node *node = OBSERVE(parent->latest);
    if (likely(node && has_key(node, key))) return node;
    node = find_node(parent, key) ?: add_node(function, parent, key, python);
    PUBLISH(parent->latest, node);
    return node;
}

HOT void add_check(struct shortcut *shortcut, const word *place) {
    if (likely(place && shortcut->end < shortcut->checks + MOST_CHECKS)) *shortcut->end++ = (struct check){place, *place};
    else shortcut->pc = 0;
}

/* Steps up one frame, and adds the words that it read to the shortcut. A saved frame pointer is added only once a rule
   has used it, since code without frame pointers keeps changing values in that register. */
HOT void climb(struct frame *frame, const struct rule *rule, word end, struct reads *reads, struct shortcut *shortcut) {
    if (rule->base != FROM_SP || rule->fp == FP_AT_FP) {
        if (reads->fp) add_check(shortcut, reads->fp);
        else shortcut->sp |= USES_FP;
    }
    step(frame, rule, end, reads);
    if (reads->top) add_check(shortcut, reads->top);
    add_check(shortcut, reads->pc);
}

static int python_site(int function) {
    const struct node *stack = python_caller(), *node = stack ? child(function, &roots[function], (word)stack, true) : NULL;
    return node ? node->site : placeless_site(function);
}

int find_site(int function, struct frame frame, struct shortcut *shortcut) {
    if (unlikely(frame.pc == FROM_PYTHON)) return shortcut->pc = 0, python_site(function);
    struct node *node = child(function, &roots[function], frame.pc, false);
    shortcut->pc = frame.pc;
    shortcut->sp = frame.sp;
    shortcut->fp = frame.fp;
    shortcut->end = shortcut->checks;
    if (node && node->role == MPI4PY) {
        add_check(shortcut, (const word *)&python_stack);
        if (python_stack) node = child(function, node, (word)python_stack, true);
    }
    struct reads reads = {0};
    for (word end = stack_end(frame.sp); likely(node) && node->site == FURTHER_UP;) {
        climb(&frame, &node->rule, end, &reads, shortcut);
        node = child(function, node, frame.pc, false);
    }
    if (shortcut->end == shortcut->checks) shortcut->pc = 0;
    return likely(node) ? node->site : placeless_site(function);
}

COLD int placeless_site(int function) {
    static int known[CALLS]; /* each site's number, plus one */
    if (!OBSERVE(known[function])) {
        GUARD(&adding_sites);
        PUBLISH(known[function], 1 + add_site(function, &no_stack, false));
    }
    return known[function] - 1;
}
