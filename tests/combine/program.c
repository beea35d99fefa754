/* Prints the bits of results that fusing changes. The volatile seed keeps the compiler from folding them. */
#include <stdio.h>
#include <string.h>

#define N 64
static volatile double seed = 0.7310585786300049;

__attribute__((noinline)) double horner(double x) {
  return ((x * 0.0416 + 0.1667) * x + 0.5) * x + 1.0;
}

__attribute__((noinline)) float determinant(float a, float b, float c, float d) {
  return a * d - b * c;
}

__attribute__((noinline)) void axpy(int n, float a, const float *restrict x, float *restrict y) {
  for (int i = 0; i < n; i++)
    y[i] = a * x[i] + y[i];
}

static void show(double value) {
  unsigned long long bits;
  memcpy(&bits, &value, sizeof bits);
  printf("%016llx\n", bits);
}

int main(void) {
  float x[N], y[N];
  for (int i = 0; i < N; i++) {
    x[i] = (float)(seed / (i + 1));
    y[i] = (float)(-seed / (i + 3));
    show(horner(seed / (i + 1)));
  }
  axpy(N, (float)seed, x, y);
  for (int i = 1; i < N; i++) {
    show(y[i]);
    show(determinant(x[i], x[i - 1], y[i], y[i - 1]));
  }
  return 0;
}
