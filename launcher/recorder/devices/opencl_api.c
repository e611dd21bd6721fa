#include "devices/opencl_api.h"

word (*opencl[MOST_ENTRIES])(word, ...);
