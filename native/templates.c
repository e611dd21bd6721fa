// Fills in a template for each row, for onlinetrace/export/templates.py, which says what the parts mean.
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum kind { NOTHING, CHOICE, DECIMAL, VARINT, FIXED64, SIZED, WHEN, EACH };

// Texts are copied in blocks of this many bytes, and are padded for that. No number is longer.
enum { BLOCK = 32 };

// Most parts follow some bytes, which are their `prefix`. That halves the turns of the loop.
struct part {
    int64_t kind;
    int64_t inside;  // how many of the next parts are inside this one
    const char *prefix;
    int64_t prefix_size;
    const void *column;
    const char *choices;
    const int64_t *offsets;  // of each choice
};

static char *put_text(char *out, const char *limit, const char *text, int64_t size) {
    if (size > limit - out) return NULL;
    memcpy(out, text, BLOCK);
    for (int64_t done = BLOCK; done < size; done += BLOCK) memcpy(out + done, text + done, BLOCK);
    return out + size;
}

// The digits of a number below 10 ** 8, one in each byte, with the first in the lowest.
static uint64_t eight_digits(uint64_t value) {
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007F, twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000F;
    return tens | (twos - 10 * tens) << 8;
}

static char *put_word(char *out, uint64_t word, int size) {
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the lowest byte is written first");
    memcpy(out, &word, sizeof word);
    return out + size;
}

static char *put_decimal(char *out, uint64_t value) {
    const uint64_t zeros = 0x3030303030303030, too_long = 100000000;
    if (value >= too_long) return put_word(put_decimal(out, value / too_long), eight_digits(value % too_long) | zeros, 8);
    uint64_t digits = eight_digits(value);
    int leading = __builtin_ctzll(digits | 1ULL << 56) / 8;
    return put_word(out, (digits | zeros) >> 8 * leading, 8 - leading);
}

static char *put_varint(char *out, uint64_t value) {
    for (; value > 0x7F; value >>= 7) *out++ = value | 0x80;
    *out++ = value;
    return out;
}

// `body` follows one free byte, which is enough for most lengths.
static char *put_length_before(char *body, char *end) {
    char length[BLOCK];
    int64_t more = put_varint(length, end - body) - length - 1;
    if (more) {
        memmove(body + more, body, end - body);
        memcpy(body, length + 1, more);
    }
    body[-1] = length[0];
    return end + more;
}

// Returns the end of what it wrote, or NULL if that is past `limit`. It may write a block beyond that.
static char *fill_row(const struct part *part, const struct part *end, int64_t row, char *out, const char *limit) {
    while (part < end) {
        const struct part *this = part++;
        const int64_t *column = this->column;
        if (!(out = put_text(out, limit, this->prefix, this->prefix_size))) return NULL;
        switch (this->kind) {
        case NOTHING: break;
        case CHOICE: {
            const int64_t *span = this->offsets + column[row];
            out = put_text(out, limit, this->choices + span[0], span[1] - span[0]);
            break;
        }
        case DECIMAL:
            if (column[row] < 0) *out++ = '-';
            out = put_decimal(out, column[row] < 0 ? -(uint64_t)column[row] : (uint64_t)column[row]);
            break;
        case VARINT: out = put_varint(out, column[row]); break;
        case FIXED64: out = put_word(out, column[row], 8); break;
        case SIZED: {
            char *body = out + 1;
            if (!(out = fill_row(part, part + this->inside, row, body, limit))) return NULL;
            out = put_length_before(body, out);
            part += this->inside;
            break;
        }
        case WHEN:
            if (!((const bool *)this->column)[row]) part += this->inside;
            break;
        case EACH:
            for (int64_t inner = column[row]; out && inner < column[row + 1]; inner++)
                out = fill_row(part, part + this->inside, inner, out, limit);
            part += this->inside;
            break;
        }
        if (!out) return NULL;
    }
    return out > limit ? NULL : out;
}

// Writes as many whole rows as fit, from `first` on, and notes where each ends in the buffer. Returns the next row.
int64_t fill_template(int64_t part_count, const struct part *parts, int64_t first, int64_t rows, char *buffer,
                      int64_t room, int64_t *ends) {
    char *out = buffer;
    int64_t row = first;
    while (row < rows && (out = fill_row(parts, parts + part_count, row, out, buffer + room - BLOCK)))
        ends[row++] = out - buffer;
    return row;
}

// Copies as many of the chosen texts as fit, from `*next` on, and moves that past them. Returns their bytes.
int64_t copy_texts(int64_t count, const int64_t *chosen, int64_t *next, const char *texts, const int64_t *offsets,
                   char *buffer, int64_t room) {
    // They lie scattered, and waiting for each would take most of the time.
    enum { AHEAD = 16, CACHE_LINE = 64 };
    char *out = buffer, *end;
    int64_t at = *next;
    for (; at < count; at++, out = end) {
        if (at + 2 * AHEAD < count) {
            __builtin_prefetch(&offsets[chosen[at + 2 * AHEAD]]);
            __builtin_prefetch(texts + offsets[chosen[at + AHEAD]]);
            __builtin_prefetch(texts + offsets[chosen[at + AHEAD]] + CACHE_LINE);
        }
        const int64_t *span = offsets + chosen[at];
        if (!(end = put_text(out, buffer + room - BLOCK, texts + span[0], span[1] - span[0]))) break;
    }
    *next = at;
    return out - buffer;
}
