#include "marks.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"
#include "labels.h"
#include "objects.h"
#include "settings.h"
#include "text.h"
#include "writer.h"

static void drop_mark(struct writer *writer, struct open_mark *mark) {
    memmove(mark, mark + 1, (writer->marks + --writer->mark_count - mark) * sizeof *mark);
}

void begin_mark(word scope, const char *name) {
    struct writer *writer = this_thread.writers[0];
    if (!recording || !writer) return;
    if (writer->mark_count == DEEPEST_MARK) drop_mark(writer, writer->marks);
    struct label *label = find_label(LABELLED_MARKS, name && *name ? name : "(no name)", "", 0);
    if (label == other_label(LABELLED_MARKS)) note(NOTE_MARKS_FULL);
    int64_t now = ticks();
    writer->marks[writer->mark_count++] = (struct open_mark){scope, label, now, writer->call_ticks, ticks_paused(now)};
}

static void close_mark(word scope, bool counts) {
    struct writer *writer = this_thread.writers[0];
    if (!recording || !writer) return;
    int64_t end = ticks();
    int at = writer->mark_count - 1;
    while (at >= 0 && writer->marks[at].scope != scope) at--;
    if (at < 0) return;
    struct open_mark mark = writer->marks[at];
    drop_mark(writer, &writer->marks[at]);
    if (paused) return;
    if (end < mark.start) end = mark.start;
    ADD(mark.label->count, counts);
    ADD(mark.label->ticks, end - mark.start - (ticks_paused(end) - mark.paused_ticks));
    ADD(mark.label->call_ticks, writer->call_ticks - mark.call_ticks);
    if (is_main_thread) add_range(LABELLED_MARKS, mark.label, (struct range){.start = mark.start, .end = end});
}

void end_mark(word scope) { close_mark(scope, true); }
void interrupt_mark(word scope) { close_mark(scope, false); }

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

/* Unless it is set. Unlike setenv, this leaves the old list whole for a thread that is reading it. */
static void add_variable(const char *name, const char *value) {
    size_t count = 0;
    while (environ && environ[count]) count++;
    char **list = getenv(name) ? NULL : calloc(count + 2, sizeof *list);
    if (!list) return;
    if (asprintf(&list[count], "%s=%s", name, value) < 0) {
        free(list);
        return;
    }
    if (count) memcpy(list, environ, count * sizeof *list);
    PUBLISH(environ, list);
}

/* Only a process that we record sets these. Kokkos aborts if it cannot load the tool, as a container might not. */
void offer_as_tool(void) {
    static bool offered;
    KEEP_ERRNO;
    struct object recorder;
    if (offered || !object_at((word)offer_as_tool, &recorder)) return;
    offered = true;
    add_variable("NVTX_INJECTION64_PATH", recorder.name);
    if (!getenv("KOKKOS_PROFILE_LIBRARY") && !strchr(recorder.name, ';')) add_variable("KOKKOS_TOOLS_LIBS", recorder.name);
}

EXPORT void kokkosp_push_profile_region(const char *name) { begin_mark(KOKKOS_SCOPE, name); }
EXPORT void kokkosp_pop_profile_region(void) { end_mark(KOKKOS_SCOPE); }

EXPORT void onlinetrace_begin_mark(const char *name) { begin_mark(PYTHON_SCOPE, name); }
EXPORT void onlinetrace_end_mark(void) { end_mark(PYTHON_SCOPE); }
