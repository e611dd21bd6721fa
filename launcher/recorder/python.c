#include "python.h"

#include "call.h"
#include "sites.h"

/* CPython's public functions, from 3.11 on. No structure of the interpreter is read directly. */
#define PYTHON_FUNCTIONS(X)                              \
    X(void *, PyEval_SaveThread, void)                   \
    X(void, PyEval_RestoreThread, void *)                \
    X(void *, PyEval_GetFrame, void)                     \
    X(void *, PyFrame_GetBack, void *)                   \
    X(void *, PyFrame_GetCode, void *)                   \
    X(int, PyFrame_GetLasti, void *)                     \
    X(int, PyFrame_GetLineNumber, void *)                \
    X(void *, PyObject_GetAttrString, void *, const char *) \
    X(void *, PyUnicode_EncodeFSDefault, void *)         \
    X(const char *, PyBytes_AsString, void *)            \
    X(void, PyErr_Fetch, void **, void **, void **)      \
    X(void, PyErr_Restore, void *, void *, void *)       \
    X(void, Py_IncRef, void *)                           \
    X(void, Py_DecRef, void *)

#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
PYTHON_FUNCTIONS(DECLARE)

PER_THREAD const struct node *python_stack[2];

static COLD const struct node *describe(void *frame, void *code, int instruction) {
    KEEP_ERRNO;
    void *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    void *name = PyObject_GetAttrString(code, "co_filename"), *path = name ? PyUnicode_EncodeFSDefault(name) : NULL;
    const char *file = path ? PyBytes_AsString(path) : "";
    if (!strncmp(file, "<frozen ", 8)) file = "";
    const struct node *node = add_instruction(code, instruction, file, PyFrame_GetLineNumber(frame));
    if (node) Py_IncRef(code); /* its address is now a key, and must not be reused */
    Py_DecRef(path);
    Py_DecRef(name);
    PyErr_Restore(type, value, traceback);
    return node;
}

static const struct node *instruction_of(void *frame) {
    if (!frame) return NULL;
    void *code = PyFrame_GetCode(frame);
    int instruction = PyFrame_GetLasti(frame);
    const struct node *node = find_instruction(code, instruction) ?: describe(frame, code, instruction);
    Py_DecRef(code);
    return node;
}

static void *save_thread(void) {
    void *frame = recording ? PyEval_GetFrame() : NULL, *back = frame ? PyFrame_GetBack(frame) : NULL;
    const struct node *here = instruction_of(frame), *caller = instruction_of(back);
    Py_DecRef(back);
    python_stack[0] = here;
    python_stack[1] = caller;
    return PyEval_SaveThread();
}

static void restore_thread(void *state) {
    python_stack[0] = NULL;
    PyEval_RestoreThread(state);
}

static word redirect(const char *name, bool weak, word value) {
    (void)weak;
    if (!strcmp(name, "PyEval_SaveThread")) return (word)save_thread;
    return strcmp(name, "PyEval_RestoreThread") ? value : (word)restore_thread;
}

void follow_python(const struct object *mpi4py) {
#define FIND(result, name, ...) &&(name = first_symbol(#name))
    if (true PYTHON_FUNCTIONS(FIND)) rebind(mpi4py, redirect);
}
