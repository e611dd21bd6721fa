#include "python/python.h"

#include "process/memory.h"
#include "process/state.h"
#include "python/cpython.h"
#include "python/python_frames.h"
#include "system/guard.h"
#include "system/objects.h"

enum { DEEPEST_PYTHON_STACK = 16, LARGEST_PYTHON_WRAPPER = 512 /* bytes of bytecode */ };

static int (*PyFrame_GetLasti)(void *);

PER_THREAD const struct node *python_stack;

/* NULL if there is no room. */
static COLD const struct node *add_node(struct node draft, const char *file, int line) {
    GUARD(&adding_sites);
    if (file) {
        draft.place = place_in(file, line);
        draft.place.own = is_own_python(file);
    }
    return has_room_for_node() ? insert_node(draft) : NULL;
}

/* An instruction is a node whose parent is its code object. */
static COLD const struct node *describe(void *frame, void *code, int instruction) {
    KEEP_ERRNO;
    void *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    void *name = PyObject_GetAttrString(code, "co_filename"), *path = name ? PyUnicode_EncodeFSDefault(name) : NULL;
    void *bytecode = path ? PyObject_GetAttrString(code, "co_code") : NULL;
    const char *file = path ? PyBytes_AsString(path) : "";
    if (starts_with(file, "<frozen ")) file = "";
    bool does_work = !*file || (is_own_python(file) && bytecode && PyObject_Size(bytecode) > LARGEST_PYTHON_WRAPPER);
    const struct node *node =
        add_node((struct node){.key = instruction, .parent = code, .does_work = does_work}, file, PyFrame_GetLineNumber(frame));
    if (node) Py_IncRef(code); /* its address is now a key, and must not be reused */
    Py_DecRef(bytecode);
    Py_DecRef(path);
    Py_DecRef(name);
    PyErr_Restore(type, value, traceback);
    return node;
}

/* PyFrame_GetLasti is new in 3.11. */
static int read_lasti(void *frame) {
    void *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    void *number = PyObject_GetAttrString(frame, "f_lasti");
    int instruction = number ? PyLong_AsLong(number) : -1;
    Py_DecRef(number);
    PyErr_Restore(type, value, traceback);
    return instruction;
}

static const struct node *instruction_of(void *frame) {
    if (!frame) return NULL;
    void *code = PyFrame_GetCode(frame);
    int instruction = PyFrame_GetLasti(frame);
    const struct node *node = find_node(code, instruction) ?: describe(frame, code, instruction);
    Py_DecRef(code);
    return node;
}

/* Stacks are a tree of their own, whose keys are instructions' nodes. */
static const struct node stack_root;

/* Whether a stack ends with the caller of this frame. */
HOT bool is_last_but_one(const struct node *frame) { return frame->does_work || frame->depth + 1 == DEEPEST_PYTHON_STACK; }

/* A stack that has been seen before, or NULL. Python's own functions would make an object for each frame, so the frames
   are read directly, in the versions where that is tested. */
HOT const struct node *known_stack(void) {
    if (!OBSERVE(cpython.interpreter) || cpython.minor < 11 || cpython.minor > 13) return NULL;
    const struct node *stack = &stack_root;
    word state = (word)PyThreadState_Get();
    for (struct own_frame cursor = {0}; next_own_frame(&cursor, state);) {
        const struct node *inner = stack, *instruction = find_node((void *)cursor.code, cursor.instruction);
        if (!instruction || !(stack = find_node(inner, (word)instruction))) return NULL;
        if (is_last_but_one(inner)) break;
    }
    return stack == &stack_root ? NULL : stack;
}

static __attribute__((noinline)) const struct node *current_stack(void) {
    const struct node *stack = &stack_root, *instruction;
    void *frame = PyEval_GetFrame();
    Py_IncRef(frame);
    while (stack && (instruction = instruction_of(frame))) {
        const struct node *inner = stack;
        stack = find_node(inner, (word)instruction)
                    ?: add_node((struct node){.key = (word)instruction, .parent = inner, .depth = inner->depth + 1,
                                              .does_work = instruction->does_work, .place = instruction->place}, NULL, 0);
        if (is_last_but_one(inner)) break;
        void *back = PyFrame_GetBack(frame);
        Py_DecRef(frame);
        frame = back;
    }
    Py_DecRef(frame);
    return stack == &stack_root ? NULL : stack;
}

static __attribute__((flatten)) void *save_thread(void) {
    python_stack = recording ? known_stack() ?: current_stack() : NULL;
    return PyEval_SaveThread();
}

static void restore_thread(void *state) {
    python_stack = NULL;
    PyEval_RestoreThread(state);
}

static word redirect(const char *name, bool weak, word value) {
    (void)weak;
    if (!strcmp(name, "PyEval_SaveThread")) return (word)save_thread;
    return strcmp(name, "PyEval_RestoreThread") ? value : (word)restore_thread;
}

void follow_python(const struct object *mpi4py) {
    static word followed;
    if (__atomic_exchange_n(&followed, mpi4py->base, __ATOMIC_RELAXED) == mpi4py->base) return;
    PyFrame_GetLasti = first_symbol("PyFrame_GetLasti") ?: (void *)read_lasti;
    learn_frames();
    if (find_python()) rebind(mpi4py, redirect);
    else note(NOTE_NO_PYTHON_LINES);
}

void follow_python_callers(void) {
    if (first_symbol("Py_GetVersion") && !learn_frames()) note(NOTE_NO_PYTHON_LINES);
}

static COLD const struct node *describe_own(const struct own_frame *cursor, struct node draft) {
    static char file[1024];
    KEEP_ERRNO;
    struct python_code code;
    if (!read_code(cursor->code, &code) || !read_string(code.file, file, sizeof file)) return NULL;
    draft.does_work = is_own_python(file);
    return draft.depth ? add_node(draft, file, line_of(cursor->frame) ?: (int)code.first_line) : add_node(draft, NULL, 0);
}

const struct node *python_caller(void) {
    static const struct node root;
    struct own_frame cursor = {0};
    for (int depth = 0; cpython.interpreter && is_main_thread && depth < DEEPEST_LIBRARY && next_own_frame(&cursor, 0); depth++) {
        word key = mix(cursor.code, cursor.file);
        const struct node *code = find_node(&root, key) ?: describe_own(&cursor, (struct node){.key = key, .parent = &root});
        if (code && code->does_work)
            return find_node(code, cursor.instruction)
                       ?: describe_own(&cursor, (struct node){.key = cursor.instruction, .parent = code, .depth = 1});
    }
    return NULL;
}
