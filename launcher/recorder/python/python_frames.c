#include "python/python_frames.h"

#include <stdio.h>

#include "process/text.h"
#include "python/cpython.h"

enum { CODE_WORDS = 24, INSTRUCTION_AT = 56, LONGEST_LETTER = 4 /* bytes of UTF-8 */ };

/* Offsets in bytes within CPython's private structures, for each version 3.`minor`. `current` leads from the thread's
   state to its frame, through one more pointer at `hop` unless that is -1. `code` and `back` are in a frame, and
   `first_line` is in a code object. `ascii` and `compact` are where the characters begin in those kinds of string. */
static const struct layout {
    int minor, current, hop, code, back, first_line, ascii, compact;
} layouts[] = {
    {9, 24, -1, 32, 24, 40, 48, 72},  {10, 24, -1, 32, 24, 40, 48, 72}, {11, 56, 8, 32, 48, 72, 48, 72},
    {12, 56, 0, 0, 8, 68, 40, 56},    {13, 72, -1, 0, 8, 68, 40, 56},   {14, 72, -1, 0, 8, 68, 40, 56},
}, *layout;

static word thread_state, code_type;
static int name_at, file_at, lines_at; /* in a code object, in words; the last is 0 before 3.11 */

static word word_at(word address) {
    word value;
    return address && peek(address, &value, sizeof value) == sizeof value ? value : 0;
}

word current_frame(void) {
    word frame = word_at(thread_state + layout->current);
    return layout->hop < 0 || !frame ? frame : word_at(frame + layout->hop);
}

/* From 3.14 on, the lowest bits are tags. */
word code_of(word frame) { return word_at(frame + layout->code) & ~(word)3; }

bool read_string(word string, char *text, size_t size) {
    struct { word count, type, length, hash; uint32_t interned : 2, width : 3, compact : 1, ascii : 1; } head;
    uint32_t letters[64];
    if (peek(string, &head, sizeof head) != sizeof head || !head.compact || !head.width || head.width > 4) return false;
    word from = string + (head.ascii ? layout->ascii : layout->compact);
    size_t used = 0, at_once = sizeof letters / head.width;
    *text = '\0';
    for (size_t done = 0; done < head.length && used + LONGEST_LETTER < size; done += at_once) {
        size_t count = head.length - done < at_once ? head.length - done : at_once;
        if (peek(from + done * head.width, letters, count * head.width) < count * head.width) return false;
        to_utf8(letters, head.width, count, text + used, size - used);
        used += strlen(text + used);
    }
    return true;
}

word calling_frame(word frame) { return word_at(frame + layout->back); }

bool read_code(word address, struct python_code *code) {
    word fields[CODE_WORDS];
    if (peek(address, fields, sizeof fields) <= (lines_at ?: name_at) * sizeof(word) || fields[1] != code_type) return false;
    *code = (struct python_code){address, fields[name_at], fields[file_at], lines_at ? fields[lines_at] : 0, 0};
    memcpy(&code->first_line, (char *)fields + layout->first_line, sizeof code->first_line);
    return true;
}

HOT word own_word(word address, int at) { return address ? *(word *)(address + at) : 0; }

bool next_own_frame(struct own_frame *cursor) {
    word frame = cursor->frame ? own_word(cursor->frame, layout->back) : own_word(thread_state, layout->current), code = 0;
    if (!cursor->frame && layout->hop >= 0) frame = own_word(frame, layout->hop);
    while (frame && own_word(code = own_word(frame, layout->code) & ~(word)3, sizeof(word)) != code_type)
        frame = own_word(frame, layout->back);
    if (frame) *cursor = (struct own_frame){frame, code, ((word *)code)[file_at], lines_at ? own_word(frame, INSTRUCTION_AT) : 0};
    return frame;
}

/* From 3.11 on, the table of locations is a run of entries that each begin with the high bit. */
int line_of(word frame, const struct python_code *code, uint8_t table[LONGEST_LINE_TABLE]) {
    enum { TYPE_SIZE_AT = 32, LENGTH_AT = 16, BYTES_AT = 32, NEXT_LINE = 10, ANY_LINE = 13, NO_LINE = 15 };
    if (!code->lines) return 0;
    size_t length = word_at(code->lines + LENGTH_AT);
    length = peek(code->lines + BYTES_AT, table, length < LONGEST_LINE_TABLE ? length : LONGEST_LINE_TABLE);
    int64_t left = (int64_t)(word_at(frame + INSTRUCTION_AT) - code->address - word_at(code_type + TYPE_SIZE_AT)) / 2;
    int line = code->first_line;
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

/* Which word of the code object is this attribute; 0 if none. */
static int find_field(void *code, const char *attribute) {
    void *value = PyObject_GetAttrString(code, attribute);
    int at = CODE_WORDS - 1;
    while (at && (!value || word_at((word)code + at * sizeof(word)) != (word)value)) at--;
    Py_DecRef(value);
    return at;
}

/* A row of `layouts` is trusted only if it leads to the code that the public functions say is running now. */
static bool check_layout(void *code, int minor) {
    for (layout = layouts; layout->minor != minor;)
        if (++layout == layouts + LENGTH(layouts)) return false;
    thread_state = (word)PyThreadState_Get();
    code_type = word_at((word)code + sizeof(word));
    file_at = find_field(code, "co_filename");
    name_at = find_field(code, minor < 11 ? "co_name" : "co_qualname");
    void *line = PyObject_GetAttrString(code, "co_firstlineno");
    bool agrees = line && PyLong_AsLong(line) == (int)word_at((word)code + layout->first_line);
    Py_DecRef(line);
    lines_at = minor < 11 ? 0 : find_field(code, "co_linetable");
    return agrees && file_at && name_at > file_at && code_of(current_frame()) == (word)code && read_code((word)code, &(struct python_code){0});
}

COLD bool learn_frames(void) {
    static bool tried, known;
    if (tried || !PyEval_GetFrame()) return known;
    tried = true;
    void *type, *value, *traceback, *code = PyFrame_GetCode(PyEval_GetFrame());
    int minor = 0;
    sscanf(Py_GetVersion(), "3.%d", &minor);
    PyErr_Fetch(&type, &value, &traceback);
    known = check_layout(code, minor);
    Py_DecRef(code);
    PyErr_Restore(type, value, traceback);
    return known;
}
