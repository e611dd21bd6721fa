#include "process/labels.h"

#include <pthread.h>

#include "system/guard.h"

enum { INDEX_BITS = 10 };
_Static_assert(MAX_LABELS < 1 << INDEX_BITS, "an index must have a free slot");

static struct label_index {
    size_t text_used;
    struct label_slot {
        uint64_t hash;
        struct label *label;
    } slots[1 << INDEX_BITS];
} indexes[LENGTH(header->labels)];

static bool adding;

static struct label_slot *slot_for(struct label_index *index, uint64_t hash) {
    unsigned at = slot_of(hash, INDEX_BITS);
    while (OBSERVE(index->slots[at].label) && index->slots[at].hash != hash) at = (at + 1) % LENGTH(index->slots);
    return &index->slots[at];
}

static uint16_t add_text(struct labels *labels, struct label_index *index, const char *text) {
    size_t length = strnlen(text, LONGEST_LABEL), at = 0;
    for (; at <= index->text_used; at += strlen(labels->text + at) + 1)
        if (!strcmp(labels->text + at, text)) return at;
    memcpy(labels->text + at, text, length);
    index->text_used = at + length;
    return at;
}

static bool has_room(int kind, double most_full) {
    return OBSERVE(header->labels[kind].count) < most_full * MAX_LABELS &&
           OBSERVE(indexes[kind].text_used) + 2 * (LONGEST_LABEL + 2) < most_full * LABEL_TEXT_BYTES;
}

static COLD struct label *add_label(int kind, uint64_t hash, const char *name, const char *file, int line, double most_full) {
    struct labels *labels = &header->labels[kind];
    struct label_index *index = &indexes[kind];
    KEEP_ERRNO;
    GUARD(&adding);
    struct label_slot *slot = slot_for(index, hash);
    if (!slot->label && has_room(kind, most_full)) {
        struct label *label = &labels->entries[labels->count];
        label->name = add_text(labels, index, name);
        label->file = add_text(labels, index, file);
        label->line = line;
        PUBLISH(labels->count, labels->count + 1);
        slot->hash = hash;
        PUBLISH(slot->label, label);
    }
    return slot->label;
}

struct label *try_label(int kind, const char *name, const char *file, int line, double most_full) {
    uint64_t hash = mix_text(mix(mix_text(0, name), line), file);
    struct label_slot *slot = slot_for(&indexes[kind], hash);
    if (likely(OBSERVE(slot->label) && slot->hash == hash)) return slot->label;
    return has_room(kind, most_full) ? add_label(kind, hash, name, file, line, most_full) : NULL;
}

void forget_labels(int kind) {
    struct labels *labels = &header->labels[kind];
    GUARD(&adding);
    memset(&indexes[kind], 0, sizeof *indexes);
    memset(labels->entries, 0, sizeof labels->entries);
    memset(labels->text, 0, sizeof labels->text);
    labels->count = 1;
}

/* A forked child may begin a recording of its own, and lacks the thread that held the lock. */
static void free_lock(void) { adding = false; }

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, free_lock); }

void add_range(int kind, const struct label *label, struct range range) {
    /* A signal handler that interrupts us leaves the rings alone. */
    static PER_THREAD volatile bool busy;
    if (unlikely(busy)) return;
    busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    struct table *ring = &header->labels[kind].ranges;
    struct range *next = (struct range *)entries(ring) + (ring->head & (ring->capacity - 1));
    *next = range;
    next->label = label - header->labels[kind].entries;
    PUBLISH(ring->head, ring->head + 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    busy = false;
}
