#include "python/python_frames.h"

#include <stdio.h>

#include "process/text.h"
#include "system/objects.h"
#include "system/readable.h"

/* Offsets in bytes within CPython's private structures: of any object, of a string or of bytes, and of a frame. */
enum { TYPE_AT = 8, LENGTH_AT = 16, BYTES_AT = 32, TYPE_SIZE_AT = 32, INSTRUCTION_AT = 56 };

/* Those that differ for each version 3.`minor`. */
static const struct layout {
    int minor;
    int current, hop;              /* from the thread's state to its frame, through one more pointer unless `hop` is -1 */
    int code, back;                /* in a frame */
    int mark, entry;               /* a byte of a frame, and its value in an entry frame; or 0, if all are such */
    int first_line, file, name, lines; /* in a code object */
    int ascii, compact;            /* where the characters begin in those kinds of string */
} layouts[] = {
    {9, 24, -1, 32, 24, 0, 0, 40, 104, 112, 0, 48, 72},    {10, 24, -1, 32, 24, 0, 0, 40, 104, 112, 0, 48, 72},
    {11, 56, 8, 32, 48, 68, 1, 72, 112, 128, 136, 48, 72}, {12, 56, 0, 0, 8, 70, 3, 68, 112, 128, 136, 40, 56},
    {13, 72, -1, 0, 8, 70, 3, 68, 112, 128, 136, 40, 56},  {14, 72, -1, 0, 8, 74, 3, 68, 112, 128, 136, 40, 56},
}, *layout;

static word (*thread_state)(void);
struct python cpython;

static word bytes_at(word address, int count) {
    return load_word(address & -sizeof(word)) >> 8 * (address % sizeof(word)) & (((word)1 << 8 * count) - 1);
}

static bool is_of_type(word object, word type) { return load_word(object + TYPE_AT) == type; }

word frame_of_thread(word state) {
    word frame = state ? load_word(state + layout->current) : 0;
    return frame && layout->hop >= 0 ? load_word(frame + layout->hop) : frame;
}

word current_frame(void) { return OBSERVE(cpython.interpreter) ? frame_of_thread(thread_state()) : 0; }

word calling_frame(word frame) { return load_word(frame + layout->back); }

bool is_entry_frame(word frame) { return !layout->mark || (int)bytes_at(frame + layout->mark, 1) == layout->entry; }

/* From 3.12 on, an entry frame runs no code. From 3.14 on, the lowest bits are tags. */
word code_of(word frame) {
    return layout->minor >= 12 && is_entry_frame(frame) ? 0 : load_word(frame + layout->code) & ~(word)3;
}

bool read_code(word address, struct python_code *code) {
    if (!is_of_type(address, cpython.code_type)) return false;
    *code = (struct python_code){address, load_word(address + layout->name), load_word(address + layout->file),
                                 layout->lines ? load_word(address + layout->lines) : 0, bytes_at(address + layout->first_line, 4)};
    return true;
}

bool read_string(word string, char *text, size_t size) {
    enum { STATE_AT = 32, WIDTH_SHIFT = 2, COMPACT = 1 << 5, ASCII = 1 << 6 };
    word state = load_word(string + STATE_AT), width = state >> WIDTH_SHIFT & 7, length = load_word(string + LENGTH_AT);
    word letters = string + (state & ASCII ? layout->ascii : layout->compact);
    if (length > size) length = size;
    const void *seen = is_of_type(string, cpython.string_type) && state & COMPACT && width <= 4 ? view(letters, length * width) : NULL;
    if (seen) to_utf8(seen, width, length, text, size);
    return seen;
}

HOT word own_word(word address, int at) { return address ? *(word *)(address + at) : 0; }

/* From 3.12 on, an entry frame is not shown to Python either. */
HOT bool runs_code(word frame, word code) {
    bool is_entry = layout->minor >= 12 && *(const uint8_t *)(frame + layout->mark) == layout->entry;
    return !is_entry && own_word(code, TYPE_AT) == cpython.code_type;
}

bool next_own_frame(struct own_frame *cursor, word state) {
    word frame = cursor->frame ? own_word(cursor->frame, layout->back) : own_word(state ?: thread_state(), layout->current), code = 0;
    if (!cursor->frame && layout->hop >= 0) frame = own_word(frame, layout->hop);
    while (frame && !runs_code(frame, code = own_word(frame, layout->code) & ~(word)3)) frame = own_word(frame, layout->back);
    if (!frame) return false;
    word instruction = layout->lines ? own_word(frame, INSTRUCTION_AT) - code - own_word(cpython.code_type, TYPE_SIZE_AT) : 0;
    *cursor = (struct own_frame){frame, code, own_word(code, layout->file), instruction};
    return true;
}

/* From 3.11 on, the table of locations is a run of entries that each begin with the high bit. */
int line_of(word frame) {
    enum { NEXT_LINE = 10, ANY_LINE = 13, NO_LINE = 15 };
    struct python_code code;
    if (!read_code(code_of(frame), &code) || !code.lines) return 0;
    size_t length = load_word(code.lines + LENGTH_AT);
    if (length > LARGEST_VIEW) length = LARGEST_VIEW;
    int64_t left = (int64_t)(load_word(frame + INSTRUCTION_AT) - code.address - load_word(cpython.code_type + TYPE_SIZE_AT)) / 2;
    const uint8_t *table = view(code.lines + BYTES_AT, length);
    if (!table) return 0;
    int line = code.first_line;
    for (size_t at = 0; at < length; at++) {
        if (!(table[at] & 0x80)) continue;
        int kind = table[at] >> 3 & 15;
        unsigned step = 0;
        for (size_t next = at + 1, shift = 0; kind >= ANY_LINE && kind != NO_LINE && next < length && shift < 30; shift += 6) {
            step |= (table[next] & 63u) << shift;
            if (!(table[next++] & 64)) break;
        }
        line += kind >= NEXT_LINE && kind < ANY_LINE ? kind - NEXT_LINE : step & 1 ? -(int)(step >> 1) : (int)(step >> 1);
        if ((left -= (table[at] & 7) + 1) < 0) return line;
    }
    return 0;
}

bool choose_layout(int minor) {
    for (layout = layouts; layout->minor != minor;)
        if (++layout == layouts + LENGTH(layouts)) return false;
    return true;
}

/* A build without the GIL, or one that traces references, has an object's type elsewhere, and all other fields too. */
COLD bool learn_frames(void) {
    const char *(*version)(void) = cpython.interpreter ? NULL : first_symbol("Py_GetVersion");
    int minor = 0;
    if (!version || sscanf(version(), "3.%d", &minor) != 1 || !choose_layout(minor)) return cpython.interpreter;
    cpython = (struct python){minor, (word)first_symbol("PyCode_Type"), (word)first_symbol("PyUnicode_Type"), 0};
    thread_state = first_symbol("PyGILState_GetThisThreadState");
    if (thread_state && is_of_type(cpython.code_type, (word)first_symbol("PyType_Type")))
        PUBLISH(cpython.interpreter, (word)first_symbol("_PyEval_EvalFrameDefault"));
    return cpython.interpreter;
}
