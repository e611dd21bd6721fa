#include "torch/torch_symbols.h"

#include "system/objects.h"

COLD torch_function find_torch(const char *symbol, torch_function *cached) { return *cached = next_symbol(symbol); }

static bool is_unknown_torch(const struct object *object, void *unused) {
    (void)unused;
    if (!strstr(object->name, "/libtorch_cpu.so")) return false;
#ifdef __x86_64__
    static const char *const needed[] = {TORCH_GROUP, TORCH_ENQUEUE, TORCH_EXECUTE, TORCH_WAIT, TORCH_WAIT_FOR_SEND, TORCH_WAIT_FOR_RECV,
                                         TORCH_WAIT_FOR_GRADIENTS, TORCH_STORE, TORCH_BACKWARD, TORCH_BEGIN_RANGE, TORCH_END_RANGE};
    size_t known = 0;
    while (known < LENGTH(needed) && object_defines(object, needed[known])) known++;
    return known < LENGTH(needed);
#else
    return true;
#endif
}

bool lacks_torch_symbols(void) { return each_object(is_unknown_torch, NULL); }
