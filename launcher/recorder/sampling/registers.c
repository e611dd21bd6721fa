#include "sampling/registers.h"

#include "code/unwind.h"
#include "system/readable.h"

void take_registers(const ucontext_t *context, struct registers *registers) {
#ifdef __x86_64__
    static const int places[REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                                          REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int i = 0; i < REGISTERS; i++) registers->values[i] = context->uc_mcontext.gregs[places[i]];
    registers->pc = registers->values[RETURN_ADDRESS];
#else
    for (int i = 0; i < SP; i++) registers->values[i] = context->uc_mcontext.regs[i];
    registers->values[SP] = context->uc_mcontext.sp;
    registers->pc = context->uc_mcontext.pc;
#endif
}

static uint64_t hash_words(uint64_t hash, const void *start, size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof(word)) {
        word value;
        memcpy(&value, (const char *)start + at, sizeof value);
        hash = (hash << 7 | hash >> 57) + value;
    }
    return hash;
}

uint32_t hash_registers(const ucontext_t *context) {
    const mcontext_t *machine = &context->uc_mcontext;
#ifdef __x86_64__
    uint64_t hash = hash_words(0, machine->gregs, (REG_RIP + 1) * sizeof(word));
    return mix(machine->fpregs ? hash_words(hash, machine->fpregs->_xmm, sizeof machine->fpregs->_xmm) : hash, 0);
#else
    enum { VECTOR_BYTES = 528 }; /* the kernel's first record there, with the 32 vector registers */
    return mix(hash_words(hash_words(machine->pc, machine->regs, sizeof machine->regs), machine->__reserved, VECTOR_BYTES), 0);
#endif
}

word stack_pointer(const ucontext_t *context) {
    struct registers registers;
    take_registers(context, &registers);
    return registers.values[SP];
}

/* It has just made one, or is about to make it again. */
bool is_at_system_call(const ucontext_t *context) {
#ifdef __x86_64__
    static const char instruction[] = {0x0f, 0x05};
#else
    static const char instruction[] = {0x01, 0x00, 0x00, 0xd4};
#endif
    struct registers registers;
    take_registers(context, &registers);
    const char *code = view(registers.pc - sizeof instruction, 2 * sizeof instruction);
    return !code || !memcmp(code, instruction, sizeof instruction) || !memcmp(code + sizeof instruction, instruction, sizeof instruction);
}

static word constant(const uint8_t **at, int bytes, bool is_signed) {
    word value = 0, sign = (word)1 << (8 * bytes - 1);
    for (int i = 0; i < bytes; i++) value |= (word)*(*at)++ << 8 * i;
    return is_signed ? (value ^ sign) - sign : value;
}

/* The operations (DWARF 5, section 2.5) that describe stubs, realigned frames and those of signals. 0 for any other. */
static word evaluate(const uint8_t *at, const struct registers *registers, word first) {
    word stack[8] = {first}, *top = stack;
    int64_t length = read_leb128(&at, false);
    for (const uint8_t *end = at + length; at < end;) {
        uint8_t code = *at++;
        if (top == stack + LENGTH(stack) - 1) return 0;
        if (code >= 0x70 && code < 0x70 + REGISTERS) *++top = registers->values[code - 0x70] + read_leb128(&at, true);
        else if (code >= 0x30 && code < 0x50) *++top = code - 0x30;
        else if (code >= 0x08 && code < 0x10) *++top = constant(&at, 1 << (code - 0x08) / 2, code & 1);
        else if (code == 0x10 || code == 0x11) *++top = read_leb128(&at, code & 1);
        else if (code == 0x06) *top = load_word(*top);
        else if (code == 0x23) *top += read_leb128(&at, false);
        else if (top == stack) return 0;
        else {
            word operand = *top--;
            switch (code) {
            case 0x13: break;
            case 0x1a: *top &= operand; break;
            case 0x1c: *top -= operand; break;
            case 0x1e: *top *= operand; break;
            case 0x22: *top += operand; break;
            case 0x24: *top <<= operand & 63; break;
            case 0x2a: *top = (intptr_t)*top >= (intptr_t)operand; break;
            default: return 0;
            }
        }
    }
    return *top;
}

static word restored(const struct registers *registers, const struct frame_description *frame, size_t index, word top) {
    struct saved saved = frame->row.saved[index];
    switch (saved.how) {
    case UNCHANGED: return registers->values[followed_registers[index]];
    case IN_FRAME: return load_word(top + saved.value);
    case IN_REGISTER: return (unsigned)saved.value < REGISTERS ? registers->values[saved.value] : 0;
    case BY_EXPRESSION: return load_word(evaluate(frame->entry + saved.value, registers, top));
    default: return 0;
    }
}

bool step_out(struct registers *registers, const struct frame_description *frame) {
    const struct row *row = &frame->row;
    word top = row->base == FROM_EXPRESSION      ? evaluate(frame->entry + row->offset, registers, 0)
               : (unsigned)row->base < REGISTERS ? registers->values[row->base] + row->offset
                                                 : 0;
    /* A handler may have a stack of its own. Every other caller's frame lies above. */
    if (!top || (top < registers->values[SP] && !frame->is_signal)) return false;
    word values[LENGTH(followed_registers)];
    for (size_t i = 0; i < LENGTH(values); i++) values[i] = restored(registers, frame, i, top);
    word pc = code_address(values[SAVED_PC]);
    if (!pc || (pc == registers->pc && top == registers->values[SP])) return false;
    for (size_t i = 0; i < LENGTH(values); i++) registers->values[followed_registers[i]] = values[i];
    registers->values[SP] = top;
    registers->pc = pc;
    return true;
}
