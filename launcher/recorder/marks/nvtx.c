/* NVTX ranges, as marks. NVTX loads a tool and offers it tables of functions to fill; the numbers and the
   layout here are those of its stable ABI. */
#include <wchar.h>

#include "marks/marks.h"
#include "process/labels.h"
#include "process/text.h"

enum { CALLBACKS_TABLE = 1, CORE_MODULE = 1, DOMAINS_MODULE = 5 };
enum { ASCII = 1, WIDE = 2, REGISTERED = 3 };
enum { NO_DEPTH_KEPT = -2 }; /* what a push or pop returns without a tool */

struct attributes {
    uint32_t others[8];
    int32_t message_type;
    const void *message;
};

enum { WIDE_NAME_BYTES = 256 };

static const char *narrow(const wchar_t *name, char room[WIDE_NAME_BYTES]) {
    to_utf8(name, sizeof *name, name ? wcslen(name) : 0, room, WIDE_NAME_BYTES);
    return room;
}

static const char *name_of(const struct attributes *range, char room[WIDE_NAME_BYTES]) {
    int type = range ? range->message_type : 0;
    return type == WIDE ? narrow(range->message, room) : type == ASCII || type == REGISTERED ? range->message : NULL;
}

/* Room for a name, until the end of the function. */
#define ROOM (char[WIDE_NAME_BYTES]){0}

static uint64_t start_described(const struct attributes *range) { return begin_loose_mark(name_of(range, ROOM)); }
static uint64_t start_wide(const wchar_t *name) { return begin_loose_mark(narrow(name, ROOM)); }
static uint64_t start_in(word domain, const struct attributes *range) { return (void)domain, start_described(range); }
static void end_in(word domain, uint64_t range) { (void)domain, end_loose_mark(range); }

static int push_in(word domain, const struct attributes *range) { return begin_mark(domain, name_of(range, ROOM)), NO_DEPTH_KEPT; }
static int push_described(const struct attributes *range) { return push_in(NVTX_SCOPE, range); }
static int push_ascii(const char *name) { return begin_mark(NVTX_SCOPE, name), NO_DEPTH_KEPT; }
static int push_wide(const wchar_t *name) { return push_ascii(narrow(name, ROOM)); }
static int pop_in(word domain) { return end_mark(domain), NO_DEPTH_KEPT; }
static int pop(void) { return pop_in(NVTX_SCOPE); }

/* NULL if there is no room left. */
static const char *lasting_copy(const char *text) {
    static char copies[1 << 19];
    static size_t used;
    size_t length = strnlen(text, LONGEST_LABEL), at = ADD(used, length + 1);
    return at + length < sizeof copies ? memcpy(copies + at, text, length) : NULL;
}

/* NVTX never gives a registered string up, and a program may register one at each use. So each text is kept once. */
static const char *register_ascii(word domain, const char *text) {
    enum { INDEX_BITS = 14, MOST_PROBES = 64 };
    static const char *index[1 << INDEX_BITS];
    (void)domain;
    if (!text) return NULL;
    const char *copy = NULL;
    for (unsigned first = slot_of(mix_text(0, text), INDEX_BITS), probe = 0; probe < MOST_PROBES; probe++) {
        const char **slot = &index[(first + probe) % LENGTH(index)], *kept = OBSERVE(*slot);
        if (!kept && !(copy = copy ?: lasting_copy(text))) break;
        if (!kept && __atomic_compare_exchange_n(slot, &kept, copy, false, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE)) return copy;
        if (!strncmp(kept, text, LONGEST_LABEL)) return kept;
    }
    note(NOTE_MARKS_FULL);
    return "(other marks)";
}

static const char *register_wide(word domain, const wchar_t *text) { return register_ascii(domain, narrow(text, ROOM)); }

/* The first `mix` keeps a domain without a name apart from the default one. */
static word create_ascii(const char *name) { return mix_text(mix(0, 0), name ?: ""); }
static word create_wide(const wchar_t *name) { return create_ascii(narrow(name, ROOM)); }

static const struct nvtx_callback {
    int module;
    unsigned number;
    void *function;
} callbacks[] = {
    {CORE_MODULE, 4, start_described},    {CORE_MODULE, 5, begin_loose_mark},  {CORE_MODULE, 6, start_wide},
    {CORE_MODULE, 7, end_loose_mark},     {CORE_MODULE, 8, push_described},    {CORE_MODULE, 9, push_ascii},
    {CORE_MODULE, 10, push_wide},         {CORE_MODULE, 11, pop},              {DOMAINS_MODULE, 2, start_in},
    {DOMAINS_MODULE, 3, end_in},          {DOMAINS_MODULE, 4, push_in},        {DOMAINS_MODULE, 5, pop_in},
    {DOMAINS_MODULE, 10, register_ascii}, {DOMAINS_MODULE, 11, register_wide}, {DOMAINS_MODULE, 12, create_ascii},
    {DOMAINS_MODULE, 13, create_wide},
};

EXPORT int InitializeInjectionNvtx2(const void *(*exported)(uint32_t)) {
    const struct {
        size_t size;
        int (*table_of)(int module, void ****table, unsigned *size);
    } *tables = exported(CALLBACKS_TABLE);
    for (const struct nvtx_callback *callback = callbacks; tables && callback < callbacks + LENGTH(callbacks); callback++) {
        void ***table;
        unsigned size;
        if (tables->table_of(callback->module, &table, &size) && callback->number < size && table[callback->number])
            *table[callback->number] = callback->function;
    }
    return tables != NULL;
}
