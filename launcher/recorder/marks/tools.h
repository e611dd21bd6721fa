/* Joins NVTX and Kokkos as their tool, for their marks. */
#pragma once

/* Tells both to call us, unless the program has another tool. */
void offer_as_tool(void);
