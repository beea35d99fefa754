/* Four routines that fusing harms, and two that it does not. */
#include <math.h>

double quadratic_root(double a, double b, double c) {
  double discriminant = b * b - 4 * a * c;
  return (-b + sqrt(discriminant)) / (2 * a);
}

int orientation(double ax, double ay, double bx, double by, double cx, double cy) {
  double area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax);
  return (area > 0) - (area < 0);
}

void softmax(float *out, const float *x, int n, float scale) {
  float max = x[0], sum = 0;
  for (int i = 1; i < n; i++)
    max = fmaxf(max, x[i]);
  for (int i = 0; i < n; i++) {
    out[i] = expf(x[i] * scale - max * scale);
    sum += out[i];
  }
  for (int i = 0; i < n; i++)
    out[i] /= sum;
}

void double_double_product(double out[2], double a, double b) {
  double product = a * b;
  double error = fma(a, b, -product);
  double high = product + error;
  out[0] = high;
  out[1] = error - (high - product);
}

void matrix_multiply(float *restrict c, const float *a, const float *b, int n) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}

float polynomial_exp(float x) {
  float k = floorf(x * 1.44269504f + 0.5f);
  float r = x - k * 0.693359375f + k * 2.12194440e-4f;
  float p = 1 + r * (1 + r * (0.5f + r * (0.16666667f + r * (0.04166667f + r * 0.00833333f))));
  return ldexpf(p, (int)k);
}
