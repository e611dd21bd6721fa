extern "C" void probe();

namespace grid {
template <int N> struct Mesh {
    __attribute__((noinline)) void exchange(const double *, int) const { probe(); }
};
} // namespace grid

int main() { grid::Mesh<3>().exchange(nullptr, 0); }
