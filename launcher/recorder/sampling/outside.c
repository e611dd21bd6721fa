/* The agent loads the recorder too, and reads the stacks of another process with these, without stopping it.
   onlinetrace/sources/live/other_process.py calls them. */
#include <limits.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "python/cpython.h"
#include "python/python_frames.h"
#include "sampling/registers.h"
#include "system/kernel.h"
#include "system/readable.h"
#include "system/settings.h"

static int memory_file;

static const void *copy_of(word address, size_t bytes) {
    static word copy[LARGEST_VIEW / sizeof(word)];
    return bytes <= sizeof copy && syscall(SYS_pread64, memory_file, copy, bytes, address) == (long)bytes ? copy : NULL;
}

/* `memory` is its /proc/PID/mem. Returns whether its Python frames can be read. */
EXPORT bool onlinetrace_choose_process(int memory, const struct python *python) {
    memory_file = memory;
    view_other_process = copy_of;
    cpython = *python;
    return python->interpreter && choose_layout(python->minor);
}

/* Turns the registers into the caller's. The frame is at `address` by the measure of `describe_by_table`, and
   `into_function` is set to how far that is from its function's start. `pc` becomes 0 at the thread's start. */
EXPORT bool onlinetrace_step_out(const void *table, word address, struct registers *registers, word *into_function) {
    struct frame_description frame;
    if (!describe_by_table(table, address, &frame)) return false;
    *into_function = address - frame.function;
    if (frame.row.saved[SAVED_PC].how != UNDEFINED) return step_out(registers, &frame);
    registers->pc = 0;
    return true;
}

EXPORT word onlinetrace_innermost_python_frame(word state) { return frame_of_thread(state); }

/* `name` is empty unless it is a frame that runs code. */
struct python_frame {
    word caller, first_line, line, is_own;
    char name[256], file[PATH_MAX];
};

EXPORT void onlinetrace_read_python_frame(word address, struct python_frame *frame) {
    struct python_code code = {0};
    frame->caller = calling_frame(address);
    if (!read_code(code_of(address), &code) || !read_string(code.file, frame->file, sizeof frame->file) ||
        !read_string(code.name, frame->name, sizeof frame->name))
        *frame->name = *frame->file = '\0';
    frame->first_line = code.first_line;
    frame->line = line_of(address);
    frame->is_own = is_own_python(frame->file);
}

static void let_agent_read(void) {
    KEEP_ERRNO;
    prctl(PR_SET_PTRACER, settings.agent);
}

/* Under Yama, a process must name its reader. It can name only one, and an MPI that copies between ranks names
   everyone. So ours comes first. A child does not inherit the choice. */
__attribute__((constructor)) static void allow_reading(void) {
    KEEP_ERRNO;
    if (!read_settings() || !settings.agent) return;
    let_agent_read();
    pthread_atfork(NULL, NULL, let_agent_read);
}
