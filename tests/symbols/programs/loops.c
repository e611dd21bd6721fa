double smooth(double *restrict to, const double *from, int rows, int columns) {
    double sum = 0;
    for (int row = 1; row < rows - 1; row++)
        for (int column = 0; column < columns; column++) {
            int at = row * columns + column;
            to[at] = from[at] > 0 ? 0.5 * (from[at - columns] + from[at + columns]) : 0;
            sum += to[at];
        }
    return sum;
}
