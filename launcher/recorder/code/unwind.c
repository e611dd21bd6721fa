/* Reads .eh_frame (DWARF 5, section 6.4), keeping only the three registers that a rule needs. */
#include "code/unwind.h"

#ifdef __x86_64__
enum { FP = 6, SP = 7, RETURN_ADDRESS = 16 };
#elif defined __aarch64__
enum { FP = 29, RETURN_ADDRESS = 30, SP = 31 };
#else
#error "The recorder runs on x86-64 and aarch64."
#endif

enum { OP_DEREF = 0x06, OP_FP_PLUS = 0x70 + FP };

struct saved {
    enum { UNCHANGED, IN_FRAME, AT_FP, ELSEWHERE } how;
    int64_t offset;
};

enum { STORED = -1, COMPUTED = -2 };

struct row {
    int base; /* a register, STORED or COMPUTED */
    int64_t offset;
    struct saved fp, pc;
};

struct reader {
    const uint8_t *at;
    uint64_t code_unit;
    int64_t data_unit;
    word location, target;
    struct row row, initial, remembered[8];
    size_t depth;
};

static uint64_t fixed(struct reader *reader, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, reader->at, bytes);
    reader->at += bytes;
    return value;
}

static int64_t leb128(struct reader *reader, bool is_signed) {
    uint64_t value = 0, byte;
    int shift = 0;
    do {
        byte = *reader->at++;
        value |= (byte & 0x7f) << (shift & 63);
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static int64_t number(struct reader *reader) { return leb128(reader, false); }
static int64_t signed_number(struct reader *reader) { return leb128(reader, true); }

static uint64_t encoded(struct reader *reader, uint8_t encoding) {
    static const int sizes[8] = {8, 0, 2, 4, 8};
    return sizes[encoding & 7] ? fixed(reader, sizes[encoding & 7]) : (uint64_t)number(reader);
}

static void save(struct reader *reader, int64_t which, struct saved saved) {
    if (which == FP) reader->row.fp = saved;
    if (which == RETURN_ADDRESS) reader->row.pc = saved;
}

static void restore(struct reader *reader, int64_t which) {
    save(reader, which, which == FP ? reader->initial.fp : reader->initial.pc);
}

/* Skips an expression, and says whether it is "frame pointer plus offset", with `deref` after it or not.
   GCC describes a realigned stack with these two. */
static bool fp_expression(struct reader *reader, bool deref, int64_t *offset) {
    int64_t length = number(reader);
    const uint8_t *end = reader->at + length;
    bool matches = length && *reader->at++ == OP_FP_PLUS;
    if (matches) *offset = signed_number(reader);
    matches = matches && reader->at + deref == end && (!deref || *reader->at == OP_DEREF);
    reader->at = end;
    return matches;
}

static bool follow_register(struct reader *reader, uint8_t code) {
    int64_t which = number(reader), offset = 0;
    struct saved saved = {ELSEWHERE, 0};
    switch (code) {
    case 0x05: saved = (struct saved){IN_FRAME, number(reader) * reader->data_unit}; break;
    case 0x11: saved = (struct saved){IN_FRAME, signed_number(reader) * reader->data_unit}; break;
    case 0x06: restore(reader, which); return true;
    case 0x07: break;
    case 0x08: saved.how = UNCHANGED; break;
    case 0x09: case 0x14: case 0x15: number(reader); break;
    case 0x10: case 0x16:
        if (fp_expression(reader, false, &offset) && code == 0x10 && !offset) saved.how = AT_FP;
        break;
    default: return false;
    }
    save(reader, which, saved);
    return true;
}

/* Follows one DW_CFA instruction. */
static bool follow(struct reader *reader) {
    struct row *row = &reader->row;
    uint8_t code = *reader->at++, operand = code & 0x3f;
    switch (code & 0xc0 ?: code) {
    case 0x40: reader->location += operand * reader->code_unit; break;
    case 0x80: save(reader, operand, (struct saved){IN_FRAME, number(reader) * reader->data_unit}); break;
    case 0xc0: restore(reader, operand); break;
    case 0x00: case 0x2d: break;
    case 0x2e: number(reader); break;
    case 0x02: case 0x03: case 0x04: reader->location += fixed(reader, 1 << (code - 2)) * reader->code_unit; break;
    case 0x0a:
        if (reader->depth == LENGTH(reader->remembered)) return false;
        reader->remembered[reader->depth++] = *row;
        break;
    case 0x0b:
        if (!reader->depth) return false;
        *row = reader->remembered[--reader->depth];
        break;
    case 0x0c: row->base = number(reader); row->offset = number(reader); break;
    case 0x12: row->base = number(reader); row->offset = signed_number(reader) * reader->data_unit; break;
    case 0x0d: row->base = number(reader); break;
    case 0x0e: row->offset = number(reader); break;
    case 0x13: row->offset = signed_number(reader) * reader->data_unit; break;
    case 0x0f: row->base = fp_expression(reader, true, &row->offset) ? STORED : COMPUTED; break;
    default: return follow_register(reader, code);
    }
    return true;
}

static bool follow_to_end(struct reader *reader, const uint8_t *entry) {
    uint32_t length;
    memcpy(&length, entry, sizeof length);
    while (reader->at < entry + sizeof length + length && reader->location <= reader->target)
        if (!follow(reader)) return false;
    return true;
}

/* Reads the entry that functions share. `encoding` is how their own entries write addresses. */
static bool read_common(struct reader *reader, const uint8_t *entry, uint8_t *encoding) {
    const char *augmentation = (const char *)entry + 9;
    if (augmentation[0] != 'z' || strchr(augmentation, 'S')) return false;
    reader->at = (const uint8_t *)strchr(augmentation, '\0') + 1;
    reader->code_unit = number(reader);
    reader->data_unit = signed_number(reader);
    if (number(reader) != RETURN_ADDRESS) return false;
    int64_t length = number(reader);
    const uint8_t *instructions = reader->at + length;
    for (const char *letter = augmentation + 1; *letter; letter++) {
        if (*letter == 'R') *encoding = *reader->at++;
        if (*letter == 'L') reader->at++;
        if (*letter == 'P') encoded(reader, *reader->at++);
    }
    reader->at = instructions;
    return follow_to_end(reader, entry);
}

/* The entry of the last function that starts at or before `address`, from the sorted table in .eh_frame_hdr. */
static const uint8_t *find_entry(const struct object *object, word address, word *function) {
    /* Its version, and the encodings that every linker uses: 4-byte numbers, and 4-byte offsets from its start. */
    static const uint8_t usual_form[] = {1, 0x1b, 0x03, 0x3b};
    const struct frame_index {
        uint8_t form[4];
        uint32_t frames, count;
        struct { int32_t function, entry; } rows[];
    } *index = segment_start(object, PT_GNU_EH_FRAME);
    if (!index || memcmp(index->form, usual_form, sizeof usual_form)) return NULL;
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((word)index + index->rows[middle].function <= address) low = middle + 1;
        else high = middle;
    }
    if (!low) return NULL;
    *function = (word)index + index->rows[low - 1].function;
    return (const uint8_t *)index + index->rows[low - 1].entry;
}

bool find_rule(const struct object *object, word pc, struct rule *rule, size_t *bytes) {
    word function;
    const uint8_t *entry = find_entry(object, pc - 1, &function);
    if (!entry) return false;
    struct reader reader = {.at = entry + 4, .location = function, .target = pc - 1, .row.base = COMPUTED};
    uint8_t encoding = 0;
    if (!read_common(&reader, entry + 4 - fixed(&reader, 4), &encoding)) return false;
    reader.initial = reader.row;
    reader.at = entry + 8;
    encoded(&reader, encoding);
    size_t length = encoded(&reader, encoding);
    if (pc - 1 - function >= length) return false;
    *bytes = length;
    int64_t augmentation = number(&reader);
    reader.at += augmentation;
    const struct row *row = &reader.row;
    if (!follow_to_end(&reader, entry) || row->pc.how != IN_FRAME || row->fp.how == ELSEWHERE) return false;
    *rule = (struct rule){
        .base = row->base == SP ? FROM_SP : row->base == FP ? FROM_FP : STORED_AT_FP,
        .fp = row->fp.how == UNCHANGED ? FP_UNCHANGED : row->fp.how == AT_FP ? FP_AT_FP : FP_IN_FRAME,
        .offset = row->offset, .pc_at = row->pc.offset, .fp_at = row->fp.offset};
    return (row->base == SP || row->base == FP || row->base == STORED) && rule->offset == row->offset;
}
