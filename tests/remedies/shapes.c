/* Each line that ends in `patch` must lose its fusion, and each that ends in `keep` must not. */
#include <math.h>
#include <stdio.h>
#include "shapes.h"
#define APART __attribute__((noinline))
#define REAL double
#define TWICE(a, b, c) (MADD(a, b, c) - MADD(b, c, a))
#define SPLIT(a, high) \
  t = (REAL) (134217729.0 * a); \
  high = t - (t - a)
#define AT(i, j) ((i) * 2 + (j))
#define BARE(a, b, c) c - a * b
typedef struct { double x, y; unsigned bits : 3; } point;

APART double plain(double a, double b, double c) { return c - a * b; } /* patch */
APART double other(double a, double b, double c) { return c + a * b; } /* keep */
APART double horner(double x) { return ((x * 0.3 + 0.7) * x - 1e-3) * x + -0.1; } /* patch */
APART double cast(double a, double b) { return (REAL) -a * b + (REAL) (a * a); } /* patch */
APART double macro(double a, double b, double c) { return TWICE(a, b, c); } /* patch */
APART double same_macro(double a, double b, double c) { return MADD(c, b, a); } /* keep */
APART double same_outer(double a, double b, double c) { return TWICE(c, b, a); } /* keep */
APART double inlined(double a, double b) { return sum(scale(a, b), 0.3); }
APART double bare(double a, double b) { return BARE(a, b, 0.3); } /* patch */
APART double statements(double a, double b) {
  double t, high, p = a * b, q = a;
  SPLIT(a, high); /* patch */
  q *= 0.7;
  q -= p; /* patch */
  return q / high;
}
APART double loop(const double *x, int n, point *p) {
  double s = 0;
  int i;
  for (i = 0; i + 1 < n; i++) s += x[i + 1] * x[AT(i, 0) / 2] + (p->bits + 1); /* patch */
  if (n) { p->x = s; } *(&p->y) -= s * s; /* patch */
  return s + /* patch */
         x[0] * x[1];
}
APART int rounded(double a, double b, const int *table) { return table[(int) (a * b + 0.5)]; } /* patch */
APART double mixed(double a, double b) { return fma(a, a, b) + a * b; }
APART double half(double a, double b) { return a / 2 + b; } /* patch */

int main(void) {
  static const int table[] = {1, 2, 3, 4};
  int i;
  for (i = 1; i < 40; i++) {
    double a = i / 41., b = 1 / (a + 1), c = 1 / (b + 2), x[3];
    point p = {0, 0, 1};
    x[0] = a, x[1] = b, x[2] = c;
    printf("%a %a %a %a %a %a ", plain(a, b, c), horner(a), cast(a, b), macro(a, b, c), inlined(a, b), bare(a, b));
    printf("%a %a %d %a ", statements(a, b), loop(x, 3, &p), rounded(a, b, table), half(a, b));
    printf("%a\n", p.y);
  }
  return 0;
}
