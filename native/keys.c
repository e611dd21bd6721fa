// Sorts, numbers and finds integers, for onlinetrace/arrays.py and replay/waiting.py.
#include <stdbool.h>
#include <stdint.h>

// Keeps the order of equal keys. `offsets` comes in as zeros, two more than there are keys.
void sort_by_counting(int64_t count, const int64_t *keys, int64_t key_count, int64_t *offsets, int64_t *order) {
    for (int64_t row = 0; row < count; row++) offsets[keys[row] + 2]++;
    for (int64_t key = 0; key < key_count; key++) offsets[key + 2] += offsets[key + 1];
    for (int64_t row = 0; row < count; row++) order[offsets[keys[row] + 1]++] = row;
}

// Numbers the keys in the order in which they first come, and notes the row where each does. `table` comes in as
// 2 ** bits zeros. Returns how many there are, or -1 if they would fill half the table.
int64_t number_keys(int64_t count, const int64_t *keys, int64_t bits, int64_t *table, int64_t *numbers,
                    int64_t *first_rows) {
    int64_t distinct = 0, size = (int64_t)1 << bits;
    for (int64_t row = 0; row < count; row++) {
        uint64_t key = keys[row], slot = (key ^ key >> 32) * 0x9E3779B97F4A7C15 >> (64 - bits);
        while (table[slot] && keys[table[slot] - 1] != keys[row]) slot = (slot + 1) & (size - 1);
        if (table[slot]) {
            numbers[row] = numbers[table[slot] - 1];
            continue;
        }
        if (2 * distinct == size) return -1;
        table[slot] = row + 1;
        first_rows[numbers[row] = distinct++] = row;
    }
    return distinct;
}

// For each value, how many of the rising bounds are not above it. There is at least one bound.
void count_bounds(int64_t count, const int64_t *values, int64_t bound_count, const int64_t *bounds, int64_t *passed) {
    int64_t last = 1;
    for (int64_t row = 0; row < count; row++) {
        int64_t value = values[row];
        if (value < bounds[0]) {
            passed[row] = 0;
            continue;
        }
        // Neighbours are mostly between the same bounds.
        if (value < bounds[last - 1] || (last < bound_count && value >= bounds[last])) {
            const int64_t *low = bounds;
            for (int64_t left = bound_count; left > 1; left -= left / 2) low += low[left / 2] <= value ? left / 2 : 0;
            last = low - bounds + 1;
        }
        passed[row] = last;
    }
}

// `chosen` comes in as -1. The values are doubles if they are real. Returns whether all groups are below the count.
int64_t largest_of_groups(int64_t count, const uint64_t *groups, const void *values, int64_t are_real,
                          uint64_t group_count, int64_t *chosen) {
    const double *reals = values;
    const int64_t *integers = values;
    for (int64_t row = 0; row < count; row++) {
        if (groups[row] >= group_count) return false;
        int64_t *best = &chosen[groups[row]];
        if (*best < 0 || (are_real ? reals[row] >= reals[*best] : integers[row] >= integers[*best])) *best = row;
    }
    return true;
}

// For each range, the last row with its largest value. No range is empty.
void largest_between(int64_t count, const int64_t *values, const int64_t *starts, const int64_t *stops, int64_t *best) {
    for (int64_t range = 0; range < count; range++) {
        best[range] = starts[range];
        for (int64_t row = starts[range] + 1; row < stops[range]; row++)
            if (values[row] >= values[best[range]]) best[range] = row;
    }
}
