/* C++ exceptions pass through our stand-ins for PyTorch's functions, which have clean-ups. Those must use the
   unwinder that threw, and not the copy that is linked into the recorder. The linker sends their calls here. */
#include <unwind.h>

#include "system/objects.h"

_Unwind_Reason_Code __wrap___gcc_personality_v0(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                                struct _Unwind_Exception *exception, struct _Unwind_Context *context) {
    _Unwind_Personality_Fn real = next_symbol("__gcc_personality_v0");
    return real ? real(version, actions, kind, exception, context) : _URC_CONTINUE_UNWIND;
}

void __wrap__Unwind_Resume(struct _Unwind_Exception *exception) {
    ((void (*)(struct _Unwind_Exception *))next_symbol("_Unwind_Resume"))(exception);
}
