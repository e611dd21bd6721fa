#include "code/frame_table.h"

struct reader {
    const uint8_t *at, *entry;
    uint64_t code_unit;
    int64_t data_unit;
    word location, target;
    struct row row, initial, remembered[8];
    size_t depth;
};

static uint64_t fixed(struct reader *reader, size_t bytes) {
    uint64_t value = 0;
    for (size_t i = 0; i < bytes; i++) value |= (uint64_t)*reader->at++ << 8 * i;
    return value;
}

int64_t read_leb128(const uint8_t **at, bool is_signed) {
    uint64_t value = 0, byte;
    int shift = 0;
    do {
        byte = *(*at)++;
        value |= (byte & 0x7f) << (shift & 63);
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static int64_t number(struct reader *reader) { return read_leb128(&reader->at, false); }
static int64_t signed_number(struct reader *reader) { return read_leb128(&reader->at, true); }

static uint64_t encoded(struct reader *reader, uint8_t encoding) {
    static const int sizes[8] = {8, 0, 2, 4, 8};
    return sizes[encoding & 7] ? fixed(reader, sizes[encoding & 7]) : (uint64_t)number(reader);
}

static void save(struct reader *reader, int64_t which, struct saved saved) {
    for (size_t i = 0; i < LENGTH(followed_registers); i++)
        if (which == followed_registers[i]) reader->row.saved[i] = saved;
}

static void restore(struct reader *reader, int64_t which) {
    for (size_t i = 0; i < LENGTH(followed_registers); i++)
        if (which == followed_registers[i]) reader->row.saved[i] = reader->initial.saved[i];
}

/* Returns where it is. */
static int32_t skip_expression(struct reader *reader) {
    int32_t offset = reader->at - reader->entry;
    int64_t length = number(reader);
    reader->at += length;
    return offset;
}

static bool follow_register(struct reader *reader, uint8_t code) {
    int64_t which = number(reader);
    struct saved saved = {ELSEWHERE, 0};
    switch (code) {
    case 0x05: saved = (struct saved){IN_FRAME, number(reader) * reader->data_unit}; break;
    case 0x11: saved = (struct saved){IN_FRAME, signed_number(reader) * reader->data_unit}; break;
    case 0x06: restore(reader, which); return true;
    case 0x07: saved.how = UNDEFINED; break;
    case 0x08: saved.how = UNCHANGED; break;
    case 0x09: saved = (struct saved){IN_REGISTER, number(reader)}; break;
    case 0x14: case 0x15: number(reader); break;
    case 0x10: saved = (struct saved){BY_EXPRESSION, skip_expression(reader)}; break;
    case 0x16: skip_expression(reader); break;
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
    case 0x0f: row->base = FROM_EXPRESSION; row->offset = skip_expression(reader); break;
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
static bool read_common(struct reader *reader, const uint8_t *entry, uint8_t *encoding, bool *is_signal) {
    const char *augmentation = (const char *)entry + 9;
    if (augmentation[0] != 'z') return false;
    reader->at = (const uint8_t *)strchr(augmentation, '\0') + 1;
    reader->code_unit = number(reader);
    reader->data_unit = signed_number(reader);
    if (number(reader) != RETURN_ADDRESS) return false;
    int64_t length = number(reader);
    const uint8_t *instructions = reader->at + length;
    for (const char *letter = augmentation + 1; *letter; letter++) {
        if (*letter == 'R') *encoding = *reader->at++;
        if (*letter == 'S') *is_signal = true;
        if (*letter == 'L') reader->at++;
        if (*letter == 'P') encoded(reader, *reader->at++);
    }
    reader->at = instructions;
    return follow_to_end(reader, entry);
}

/* The entry of the last function that starts at or before `address`, from the sorted table in .eh_frame_hdr. */
static const uint8_t *find_entry(const void *table, word address, word *function) {
    /* Its version, and the encodings that every linker uses: 4-byte numbers, and 4-byte offsets from its start. */
    static const uint8_t usual_form[] = {1, 0x1b, 0x03, 0x3b};
    const struct frame_index {
        uint8_t form[4];
        uint32_t frames, count;
        struct { int32_t function, entry; } rows[];
    } *index = table;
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

bool describe_frame(const struct object *object, word address, struct frame_description *frame) {
    return describe_by_table(segment_start(object, PT_GNU_EH_FRAME), address, frame);
}

bool describe_by_table(const void *table, word address, struct frame_description *frame) {
    *frame = (struct frame_description){0};
    const uint8_t *entry = frame->entry = find_entry(table, address, &frame->function);
    if (!entry) return false;
    struct reader reader = {.at = entry + 4, .entry = entry, .location = frame->function, .target = address, .row.base = FROM_NOTHING};
    uint8_t encoding = 0;
    if (!read_common(&reader, entry + 4 - fixed(&reader, 4), &encoding, &frame->is_signal)) return false;
    reader.initial = reader.row;
    reader.at = entry + 8;
    encoded(&reader, encoding);
    size_t length = encoded(&reader, encoding);
    if (address - frame->function >= length) return false;
    frame->bytes = length;
    int64_t augmentation = number(&reader);
    reader.at += augmentation;
    if (!follow_to_end(&reader, entry)) return false;
    frame->row = reader.row;
    return true;
}
