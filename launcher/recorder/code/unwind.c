#include "code/unwind.h"

#include "code/frame_table.h"

enum { OP_DEREF = 0x06, OP_FP_PLUS = 0x70 + FP };

/* Whether an expression is "frame pointer plus offset", with `deref` after it or not. GCC describes a realigned stack
   with these two. */
static bool is_fp_expression(const uint8_t *at, bool deref, int32_t *offset) {
    int64_t length = read_leb128(&at, false);
    const uint8_t *end = at + length;
    if (!length || *at++ != OP_FP_PLUS) return false;
    *offset = read_leb128(&at, true);
    return at + deref == end && (!deref || *at == OP_DEREF);
}

bool find_rule(const struct object *object, word pc, struct rule *rule, size_t *bytes) {
    struct frame_description frame;
    bool is_described = describe_frame(object, pc - 1, &frame);
    if (frame.bytes) *bytes = frame.bytes;
    const struct row *row = &frame.row;
    struct saved caller = row->saved[SAVED_PC], fp = row->saved[SAVED_FP];
    if (!is_described || frame.is_signal || caller.how != IN_FRAME) return false;
    *rule = (struct rule){
        .base = row->base == SP ? FROM_SP : row->base == FP ? FROM_FP : STORED_AT_FP,
        .fp = fp.how == UNCHANGED ? FP_UNCHANGED : fp.how == IN_FRAME ? FP_IN_FRAME : FP_AT_FP,
        .offset = row->offset, .pc_at = caller.value, .fp_at = fp.value};
    if (rule->fp == FP_AT_FP && (fp.how != BY_EXPRESSION || !is_fp_expression(frame.entry + fp.value, false, &rule->fp_at) || rule->fp_at))
        return false;
    return rule->base != STORED_AT_FP ||
           (row->base == FROM_EXPRESSION && is_fp_expression(frame.entry + row->offset, true, &rule->offset));
}
