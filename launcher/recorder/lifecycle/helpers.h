/* Programs that start the application or tidy up around it, and so are not taken for it. */
#pragma once

#include "system/base.h"

/* Whether this process runs such a program. */
bool is_a_helper(void);
