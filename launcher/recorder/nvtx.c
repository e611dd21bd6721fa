/* NVTX ranges, as marks. NVTX loads a tool and offers it tables of functions to fill; the numbers and the
   layout here are those of its stable ABI. */
#include <stdlib.h>
#include <wchar.h>

#include "labels.h"
#include "marks.h"
#include "text.h"

enum { CALLBACKS_TABLE = 1, CORE_MODULE = 1, DOMAINS_MODULE = 5 };
enum { ASCII = 1, WIDE = 2, REGISTERED = 3 };
enum { NO_DEPTH_KEPT = -2 }; /* what a push or pop returns without a tool */

struct attributes {
    uint32_t others[8];
    int32_t message_type;
    const void *message;
};

static void begin_wide(word scope, const wchar_t *name) {
    char text[256];
    to_utf8(name, sizeof *name, name ? wcslen(name) : 0, text, sizeof text);
    begin_mark(scope, text);
}

static void begin_described(word scope, const struct attributes *range) {
    int type = range ? range->message_type : 0;
    if (type == WIDE) begin_wide(scope, range->message);
    else begin_mark(scope, type == ASCII || type == REGISTERED ? range->message : NULL);
}

/* A range that may overlap others is a scope of its own. */
static word new_scope(void) {
    static word last = PYTHON_SCOPE;
    return ADD(last, 1) + 1;
}

#define STARTED(begin, name) ({ word scope = new_scope(); begin(scope, name); scope; })
static word start_described(const struct attributes *range) { return STARTED(begin_described, range); }
static word start_ascii(const char *name) { return STARTED(begin_mark, name); }
static word start_wide(const wchar_t *name) { return STARTED(begin_wide, name); }
static word start_in(word domain, const struct attributes *range) { return (void)domain, start_described(range); }
static void end_in(word domain, word range) { (void)domain, end_mark(range); }

static int push_in(word domain, const struct attributes *range) { return begin_described(domain, range), NO_DEPTH_KEPT; }
static int push_described(const struct attributes *range) { return push_in(NVTX_SCOPE, range); }
static int push_ascii(const char *name) { return begin_mark(NVTX_SCOPE, name), NO_DEPTH_KEPT; }
static int push_wide(const wchar_t *name) { return begin_wide(NVTX_SCOPE, name), NO_DEPTH_KEPT; }
static int pop_in(word domain) { return end_mark(domain), NO_DEPTH_KEPT; }
static int pop(void) { return pop_in(NVTX_SCOPE); }

/* A registered string lasts as long as the process. */
static char *register_ascii(word domain, const char *text) { return (void)domain, text ? strdup(text) : NULL; }

static char *register_wide(word domain, const wchar_t *wide) {
    char text[256];
    to_utf8(wide, sizeof *wide, wide ? wcslen(wide) : 0, text, sizeof text);
    return register_ascii(domain, text);
}

static word create_domain(const char *name) { return mix_text(0, name ?: ""); }

static const struct callback {
    int module;
    unsigned number;
    void *function;
} callbacks[] = {
    {CORE_MODULE, 4, start_described},    {CORE_MODULE, 5, start_ascii},       {CORE_MODULE, 6, start_wide},
    {CORE_MODULE, 7, end_mark},           {CORE_MODULE, 8, push_described},    {CORE_MODULE, 9, push_ascii},
    {CORE_MODULE, 10, push_wide},         {CORE_MODULE, 11, pop},              {DOMAINS_MODULE, 2, start_in},
    {DOMAINS_MODULE, 3, end_in},          {DOMAINS_MODULE, 4, push_in},        {DOMAINS_MODULE, 5, pop_in},
    {DOMAINS_MODULE, 10, register_ascii}, {DOMAINS_MODULE, 11, register_wide}, {DOMAINS_MODULE, 12, create_domain},
};

EXPORT int InitializeInjectionNvtx2(const void *(*exported)(uint32_t)) {
    const struct {
        size_t size;
        int (*table_of)(int module, void ****table, unsigned *size);
    } *tables = exported(CALLBACKS_TABLE);
    for (const struct callback *callback = callbacks; tables && callback < callbacks + LENGTH(callbacks); callback++) {
        void ***table;
        unsigned size;
        if (tables->table_of(callback->module, &table, &size) && callback->number < size && table[callback->number])
            *table[callback->number] = callback->function;
    }
    return tables != NULL;
}
