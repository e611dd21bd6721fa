// Walks through graphs, for onlinetrace/graphs.py.
//
// The edges that leave a node are a list: `first` has each node's first, `next` each edge's next, and -1 ends it.
#include <stdbool.h>
#include <stdint.h>

struct edge { int32_t number, tail, head; };

// `first` comes in as -1, and `entering` as 0. Returns whether all ends are nodes.
int64_t list_edges(int64_t count, const int64_t *tail, const int64_t *head, uint64_t nodes, int32_t *first, int32_t *next,
                   int32_t *entering) {
    for (int64_t edge = count - 1; edge >= 0; edge--) {
        if ((uint64_t)tail[edge] >= nodes || (uint64_t)head[edge] >= nodes) return false;
        next[edge] = first[tail[edge]];
        first[tail[edge]] = edge;
        entering[head[edge]]++;
    }
    return true;
}

// Marks every node to which a marked one leads.
void mark_reached(int64_t nodes, const int32_t *first, const int32_t *next, const int64_t *head, bool *marked,
                  int32_t *stack) {
    int64_t depth = 0;
    for (int64_t node = 0; node < nodes; node++)
        if (marked[node]) stack[depth++] = node;
    while (depth)
        for (int32_t edge = first[stack[--depth]]; edge >= 0; edge = next[edge])
            if (!marked[head[edge]]) marked[stack[depth++] = head[edge]] = true;
}

// Orders the edges so that those into a node come before those out of it. `entering` is used up. A circle is broken
// at the lowest node that is left.
void order_edges(int64_t nodes, const int32_t *first, const int32_t *next, const int64_t *head, int32_t *entering,
                 int32_t *stack, struct edge *order) {
    int64_t depth = 0, lowest = 0;
    for (int64_t node = 0; node < nodes; node++)
        if (!entering[node]) stack[depth++] = node;
    for (;;) {
        while (depth) {
            int32_t node = stack[--depth];
            for (int32_t edge = first[node]; edge >= 0; edge = next[edge]) {
                *order++ = (struct edge){edge, node, head[edge]};
                if (!--entering[head[edge]]) stack[depth++] = head[edge];
            }
        }
        while (lowest < nodes && entering[lowest] <= 0) lowest++;
        if (lowest == nodes) return;
        entering[lowest] = 0;
        stack[depth++] = lowest;
    }
}

void lengthen_paths(int64_t count, const struct edge *order, const double *weight, double *length, int32_t *before) {
    for (const struct edge *edge = order; edge < order + count; edge++) {
        double through = length[edge->tail] + weight[edge->number];
        if (through > length[edge->head]) length[edge->head] = through, before[edge->head] = edge->tail;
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
