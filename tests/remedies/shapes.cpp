// Each line that ends in `patch` must lose its fusion, and each that ends in `keep` must not.
#define APART __attribute__((noinline))
extern "C" int printf(const char *, ...);

template <class T, int N> struct Vec {
  T v[N];
  Vec operator*(T s) const { return {{v[0] * s, v[1] * s}}; }
  Vec operator+(const Vec &o) const { return {{v[0] + o.v[0], v[1] + o.v[1]}}; } /* patch */
};
struct Tally {
  Tally() = default;
  Tally(const Tally &) = delete;
  double operator+(double) const { return 1; }
};
template <class T, class U> constexpr T third() { return T(1) / U(3); }
constexpr double blend(double a, double b) { return a * b + third<double, int>() * a; } /* patch */
static_assert(blend(3, 2) > 6, "still a constant");

APART Vec<double, 2> axpy(double a, Vec<double, 2> x, Vec<double, 2> y) { return x * a + y; }
APART double constant(double a, double b) { return blend(a, b); }
APART double objects(const Tally &t, double a, double b) { return (t + a) / (static_cast<float>(a) * b - 1); } /* patch */
APART double lambda(double a, double b) { return [&] { return a / b; }() * a + double{b} * b; } /* patch */
APART double other(double a, double b) { return a * b + 1; } /* keep */

int main() {
  for (int i = 1; i < 40; i++) {
    double a = i / 41., b = 1 / (a + 1);
    auto r = axpy(a, {{a, b}}, {{b, a}});
    printf("%a %a %a %a %a\n", r.v[0], r.v[1], constant(a, b), objects(Tally(), a, b), lambda(a, b));
  }
}
