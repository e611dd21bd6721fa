#include "python/cpython.h"

#include "system/objects.h"

#define DEFINE(result, name, ...) result (*name)(__VA_ARGS__);
PYTHON_FUNCTIONS(DEFINE)

bool find_python(void) {
#define FIND(result, name, ...) &&(name = first_symbol(#name))
    return true PYTHON_FUNCTIONS(FIND);
}

bool is_own_python(const char *file) {
    return *file && *file != '<' && !strstr(file, "-packages/") && !strstr(file, "/lib/python3") &&
           !strstr(file, "/lib64/python3");
}
