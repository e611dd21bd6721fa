#include "marks/marks.h"

#include <stdlib.h>

#include "core/writer.h"
#include "process/labels.h"
#include "process/text.h"
#include "system/clock.h"
#include "system/settings.h"

static struct open_mark open_mark(word scope, const char *name, const struct writer *writer) {
    struct label *label = find_label(LABELLED_MARKS, name && *name ? name : "(no name)", "", 0);
    if (label == other_label(LABELLED_MARKS)) note(NOTE_MARKS_FULL);
    int64_t now = ticks();
    return (struct open_mark){scope, label, now, writer ? writer->call_ticks : 0, ticks_paused(now)};
}

/* `writer` is that of the thread that began it, if it has one. */
static void count_mark(const struct open_mark *mark, const struct writer *writer, bool counts) {
    if (paused || mark->start < header->init_ticks) return; /* the latter began in a provisional recording */
    int64_t end = ticks();
    if (end < mark->start) end = mark->start;
    int64_t length = end - mark->start - (ticks_paused(end) - mark->paused_ticks);
    int64_t in_calls = writer ? writer->call_ticks - mark->call_ticks : 0;
    ADD(mark->label->count, counts);
    ADD(mark->label->ticks, length);
    ADD(mark->label->call_ticks, in_calls < 0 ? 0 : in_calls < length ? in_calls : length);
    if (is_main_thread) add_range(LABELLED_MARKS, mark->label, (struct range){.start = mark->start, .end = end});
}

static void drop_mark(struct writer *writer, struct open_mark *mark) {
    memmove(mark, mark + 1, (writer->marks + --writer->mark_count - mark) * sizeof *mark);
}

void begin_mark(word scope, const char *name) {
    struct writer *writer = this_thread.writers[0];
    if (!recording || !writer) return;
    if (writer->mark_count == DEEPEST_MARK) {
        note(NOTE_MARKS_FULL);
        drop_mark(writer, writer->marks);
    }
    struct open_mark mark = open_mark(scope, name, writer);
    writer->marks[writer->mark_count++] = mark;
}

static void close_mark(word scope, bool counts) {
    struct writer *writer = this_thread.writers[0];
    if (!recording || !writer) return;
    int at = writer->mark_count - 1;
    while (at >= 0 && writer->marks[at].scope != scope) at--;
    if (at < 0) return;
    count_mark(&writer->marks[at], writer, counts);
    drop_mark(writer, &writer->marks[at]);
}

void end_mark(word scope) { close_mark(scope, true); }
void interrupt_mark(word scope) { close_mark(scope, false); }

/* A loose mark's id combines a serial number with its index in this table, so ending it twice, or ending an id that
   was made up, finds nothing. The lowest free index is taken, so that only as many pages are touched as are needed. */
enum { MOST_LOOSE_MARKS = 1 << 14 };
static uint64_t places_taken[MOST_LOOSE_MARKS / 64];
static struct loose_mark {
    uint64_t id;
    const struct writer *writer;
    struct open_mark mark; /* its scope tells which thread began it */
} loose_marks[MOST_LOOSE_MARKS];

/* -1 if all are taken. */
static int take_place(void) {
    for (size_t group = 0; group < LENGTH(places_taken); group++)
        for (uint64_t free; (free = ~OBSERVE(places_taken[group]));) {
            uint64_t bit = free & -free;
            if (!(__atomic_fetch_or(&places_taken[group], bit, __ATOMIC_ACQUIRE) & bit)) return 64 * group + __builtin_ctzll(bit);
        }
    return -1;
}

uint64_t begin_loose_mark(const char *name) {
    static uint64_t serial;
    if (!recording) return 0;
    int place = take_place();
    if (place < 0) {
        note(NOTE_MARKS_FULL);
        return 0;
    }
    struct loose_mark *loose = &loose_marks[place];
    uint64_t id = (ADD(serial, 1) + 1) * MOST_LOOSE_MARKS + place;
    loose->writer = this_thread.writers[0];
    loose->mark = open_mark((word)&this_thread, name, loose->writer);
    PUBLISH(loose->id, id);
    return id;
}

void end_loose_mark(uint64_t id) {
    size_t place = id % MOST_LOOSE_MARKS;
    struct loose_mark *loose = &loose_marks[place];
    if (!recording || !id || !__atomic_compare_exchange_n(&loose->id, &id, 0, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) return;
    /* A thread gets its writer in its first MPI call, which may be within the mark. */
    bool began_here = loose->mark.scope == (word)&this_thread;
    count_mark(&loose->mark, began_here ? this_thread.writers[0] : loose->writer, true);
    __atomic_fetch_and(&places_taken[place / 64], ~(1ull << place % 64), __ATOMIC_RELEASE);
}

EXPORT uint64_t onlinetrace_begin_mark(const char *name) { return begin_loose_mark(name); }
EXPORT void onlinetrace_end_mark(uint64_t id) { end_loose_mark(id); }

/* The name is a variadic argument, so a call that gave none passes whatever was in the register. */
void mark_by_pcontrol(int level, word name) {
    char text[128] = "";
    if (!settings.pcontrol || !recording || abs(level) != 1) return;
    peek(name, text, sizeof text - 1);
    for (const char *letter = text; *letter; letter++)
        if ((unsigned char)*letter < ' ') return;
    if (!*text) return;
    word scope = mix_text(PCONTROL_SCOPE, text);
    if (level == 1) begin_mark(scope, text);
    else end_mark(scope);
}
