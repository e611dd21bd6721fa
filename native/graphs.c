// Walks through graphs, for onlinetrace/graphs.py. The edges that leave node n are those from offsets[n] to offsets[n + 1].
#include <stdbool.h>
#include <stdint.h>

// Sorts by counting, and keeps the order of equal keys. `offsets` comes in as zeros, two more than there are keys.
void sort_by_counting(int64_t count, const int64_t *keys, int64_t key_count, int64_t *offsets, int64_t *order) {
    for (int64_t row = 0; row < count; row++) offsets[keys[row] + 2]++;
    for (int64_t key = 0; key < key_count; key++) offsets[key + 2] += offsets[key + 1];
    for (int64_t row = 0; row < count; row++) order[offsets[keys[row] + 1]++] = row;
}

// Marks every node to which a marked one leads.
void mark_reached(int64_t nodes, const int64_t *offsets, const int64_t *head, bool *marked, int64_t *stack) {
    int64_t depth = 0;
    for (int64_t node = 0; node < nodes; node++)
        if (marked[node]) stack[depth++] = node;
    while (depth) {
        int64_t node = stack[--depth];
        for (int64_t edge = offsets[node]; edge < offsets[node + 1]; edge++)
            if (!marked[head[edge]]) marked[stack[depth++] = head[edge]] = true;
    }
}

// Lists the edges so that those into a node come before those out of it. `entering` counts each node's edges, and is
// used up. A circle is broken at the lowest node that is left.
void order_edges(int64_t nodes, const int64_t *offsets, const int64_t *head, int64_t *entering, int64_t *stack,
                 int64_t *order) {
    int64_t depth = 0;
    for (int64_t node = 0; node < nodes; node++)
        if (!entering[node]) stack[depth++] = node;
    for (int64_t lowest = 0;; entering[stack[depth++] = lowest] = 0) {
        while (depth) {
            int64_t node = stack[--depth];
            for (int64_t edge = offsets[node]; edge < offsets[node + 1]; edge++) {
                *order++ = edge;
                if (!--entering[head[edge]]) stack[depth++] = head[edge];
            }
        }
        while (lowest < nodes && entering[lowest] <= 0) lowest++;
        if (lowest == nodes) return;
    }
}

// The edges are as order_edges lists them.
void lengthen_paths(int64_t count, const int64_t *tail, const int64_t *head, const double *weight, double *length,
                    int64_t *before) {
    for (int64_t edge = 0; edge < count; edge++) {
        double through = length[tail[edge]] + weight[edge];
        if (through > length[head[edge]]) length[head[edge]] = through, before[head[edge]] = tail[edge];
    }
}

// Returns the number of nodes. A path that meets itself ends there. `before` is used up.
int64_t walk_back(int64_t *before, int64_t node, int64_t *path) {
    const int64_t passed = INT64_MAX;
    int64_t count = 0;
    while (node >= 0 && before[node] != passed) {
        path[count] = node;
        node = before[node];
        before[path[count++]] = passed;
    }
    return count;
}
