/* An OpenMP program that leaks 500 bytes. Its output is still in the buffer when the leak checker ends it. */
#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

int main(void) {
    long sum = 0;
    for (int i = 0; i < 5; i++) block = malloc(100);
    block = NULL;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 1000; i++) sum += i;
    printf("%ld\n", sum);
}
