#include "sampling/codes.h"

#include <limits.h>

#include "code/modules.h"
#include "python/cpython.h"
#include "python/python_frames.h"

enum { INDEX_BITS = 14, KNOWN_BITS = 10 };
_Static_assert(1 << INDEX_BITS > MAX_CODES, "the index needs a free slot");

struct sample_memory *sample_memory;

static size_t text_used;

/* Codes by their key, by the number of a code file, and by the address of a Python code object. */
static struct {
    uint16_t index[1 << INDEX_BITS];
    struct known_file { uint64_t identity; unsigned code; } files[MOST_CODE_FILES];
    struct known_function { struct python_code fields; unsigned code; } functions[1 << KNOWN_BITS];
} known;

void clear_codes(void) {
    if (text_used) memset(&known, 0, sizeof known);
    sample_memory->code_count = 1;
    text_used = 3; /* by the empty strings of code 0 */
}

static void append(const char *text) {
    size_t bytes = strlen(text) + 1;
    memcpy(sample_memory->text + text_used, text, bytes);
    text_used += bytes;
}

static unsigned find_code(const char *name, const char *file, unsigned line, uint64_t version, bool is_own) {
    uint16_t *index = known.index;
    int64_t key = mix(mix_text(mix_text(0, name), file), line) >> 1, count = sample_memory->code_count;
    unsigned slot = slot_of(key, INDEX_BITS);
    for (; index[slot]; slot = (slot + 1) % LENGTH(known.index))
        if (sample_memory->codes[index[slot]].key == key && sample_memory->codes[index[slot]].version == version) return index[slot];
    char digits[12] = "", *first_digit = digits + sizeof digits - 1;
    for (; line; line /= 10) *--first_digit = '0' + line % 10;
    if (count == MAX_CODES || text_used + strlen(name) + strlen(file) + 2 + sizeof digits > CODE_TEXT_BYTES) return 0;
    sample_memory->codes[count] = (struct code){key, version, text_used, is_own};
    append(name), append(file), append(first_digit);
    PUBLISH(sample_memory->code_count, count + 1);
    return index[slot] = count;
}

/* The folder of Python itself tells nothing, so under it a library is the application's unless it was installed.
   A program that only embeds Python, as LAMMPS does, keeps its own libraries. */
static bool is_own_library(const struct code_file *file) {
    const char *path = file->path;
    bool is_installed = !is_own_python(path) || strstr(path, "/lib/") || strstr(path, "/lib64/");
    return *path == '/' && !(*file->object.name && is_installed && program_is_python()) && is_applications(file);
}

unsigned code_of_file(const struct code_file *file) {
    struct known_file *latest = &known.files[file->number];
    if (latest->identity != file->identity)
        *latest = (struct known_file){file->identity, find_code("", file->path, 0, file->version, is_own_library(file))};
    return latest->code;
}

unsigned code_of_python(word address) {
    static char name[256], file[PATH_MAX];
    struct known_function *latest = &known.functions[slot_of(address, KNOWN_BITS)];
    struct python_code fields;
    if (!read_code(address, &fields)) return 0;
    /* Addresses are used again, as by one module's code after another's. */
    if (memcmp(&fields, &latest->fields, sizeof fields)) {
        if (!read_string(fields.name, name, sizeof name) || !read_string(fields.file, file, sizeof file)) return 0;
        latest->fields = fields;
        latest->code = find_code(name, file, fields.first_line, 0, is_own_python(file));
    }
    return latest->code;
}
