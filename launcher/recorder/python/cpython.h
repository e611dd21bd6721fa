/* CPython's public functions, from 3.9 on. They need the GIL. */
#pragma once

#include "system/base.h"

#define PYTHON_FUNCTIONS(X)                                 \
    X(void *, PyEval_SaveThread, void)                      \
    X(void, PyEval_RestoreThread, void *)                   \
    X(void *, PyThreadState_Get, void)                      \
    X(void *, PyEval_GetFrame, void)                        \
    X(void *, PyFrame_GetBack, void *)                      \
    X(void *, PyFrame_GetCode, void *)                      \
    X(long, PyLong_AsLong, void *)                          \
    X(long, PyObject_Size, void *)                          \
    X(int, PyFrame_GetLineNumber, void *)                   \
    X(void *, PyObject_GetAttrString, void *, const char *) \
    X(void *, PyUnicode_EncodeFSDefault, void *)            \
    X(const char *, PyBytes_AsString, void *)               \
    X(void, PyErr_Fetch, void **, void **, void **)         \
    X(void, PyErr_Restore, void *, void *, void *)          \
    X(void, Py_IncRef, void *)                              \
    X(void, Py_DecRef, void *)

#define DECLARE_PYTHON(result, name, ...) extern result (*name)(__VA_ARGS__);
PYTHON_FUNCTIONS(DECLARE_PYTHON)

/* False if one is missing. */
bool find_python(void);

/* Installed packages and the standard library are not the application's. */
bool is_own_python(const char *file);
