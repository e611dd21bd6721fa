/* An OpenMP program without leaks, for AddressSanitizer. It uses NVTX, and changes its environment. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
    long sum = 0;
    for (int i = 0; i < 10; i++) nvtxDomainRegisterStringA(NULL, "dropped");
    putenv(strdup("PATH=/bin"));
    setenv("NEW", "value", 1);
    nvtxRangePushA("sum");
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 1000; i++) sum += i;
    nvtxRangePop();
    printf("%ld\n", sum);
}
