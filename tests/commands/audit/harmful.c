/* An audit must name each marked line that the compiler fuses. */
#include <complex.h>
#include <math.h>
#include <stdint.h>

typedef struct { double re, im; } complex_t;
typedef struct { float x, y, z; } vector_t;
struct totals { double sum, squares; long count; };

double deviation(const double *x, int n) {
  double sum = 0, squares = 0;
  for (int i = 0; i < n; i++) sum += x[i], squares += x[i] * x[i];
  double mean = sum / n;
  return sqrt(squares / n - mean * mean); // harmful
}
float variance(const float *x, int n) {
  float sum = 0, squares = 0, per_item = 1.0f / n;
  for (int i = 0; i < n; i++) sum += x[i], squares += x[i] * x[i];
  float mean = sum * per_item;
  return squares * per_item - mean * mean; // harmful
}
double sample_variance(const struct totals *t) {
  if (t->count < 2) return 0;
  double mean = t->sum / t->count;
  return (t->squares - t->sum * mean) / (t->count - 1); // harmful
}
double sample_deviation(const struct totals *t) {
  double n = t->count, spread = n * t->squares - t->sum * t->sum; // harmful
  return spread <= 0 ? 0 : sqrt(spread / (n * (n - 1)));
}
void window_scores(const float *x, int n, int width, float *score) {
  float sum = 0, squares = 0;
  for (int i = 0; i < n; i++) {
    sum += x[i], squares += x[i] * x[i];
    if (i >= width) sum -= x[i - width], squares -= x[i - width] * x[i - width];
    float mean = sum / width;
    float spread = squares / width - mean * mean; // harmful
    score[i] = spread > 0 ? (x[i] - mean) / sqrtf(spread) : 0;
  }
}

double splitter;
void halves(double a, double *high, double *low) {
  double c = splitter * a;
  *high = c - (c - a); // harmful
  *low = a - *high;
}
double compensated_dot(const double *x, const double *y, int n) {
  double sum = 0, lost = 0;
  for (int i = 0; i < n; i++) {
    double p = x[i] * y[i];
    double t = sum + p; // harmful
    lost += (sum - t) + p;
    sum = t;
  }
  return sum + lost;
}

float log_sum_exp(const float *x, int n, float temperature) {
  float top = -INFINITY, sum = 0, scale = 1 / temperature;
  for (int i = 0; i < n; i++) top = fmaxf(top, x[i] * scale);
  for (int i = 0; i < n; i++) sum += expf(x[i] * scale - top); // harmful
  return top + logf(sum);
}
void weights(const double *energy, int n, double beta, double *weight) {
  double lowest = beta * energy[0];
  for (int i = 1; i < n; i++)
    if (beta * energy[i] < lowest) lowest = beta * energy[i];
  for (int i = 0; i < n; i++) weight[i] = exp(lowest - beta * energy[i]); // harmful
}

int between(int from, int to, float t) { return (int)(from + (to - from) * t); } // harmful
uint8_t blend(uint8_t a, uint8_t b, float t) { return (uint8_t)(a * (1 - t) + b * t); } // harmful
int cells(double low, double high, double scale) { return (int)ceil(high * scale - low * scale); } // harmful
double wrapped(double x, double period) { return x - floor(x / period) * period; } // harmful
int steps(double start, double step, double end) {
  int n = 0;
  while (start + n * step < end) n++; // harmful
  return n;
}

int roots(double a, double b, double c, double *out) {
  double d = b * b - 4 * a * c; // harmful
  if (d < 0) return 0;
  out[0] = (-b + sqrt(d)) / (2 * a);
  return 1;
}
int inverse(const float m[4], float out[4]) {
  float det = m[0] * m[3] - m[1] * m[2]; // harmful
  if (det == 0) return 0;
  out[0] = m[3] / det, out[1] = -m[1] / det, out[2] = -m[2] / det, out[3] = m[0] / det;
  return 1;
}
double eigenvalue(double a, double b, double d) {
  double half = (a + d) / 2, det = a * d - b * b;
  return half + sqrt(half * half - det); // harmful
}
double arc(double lat1, double lat2, double dlon) {
  return acos(sin(lat1) * sin(lat2) + cos(lat1) * cos(lat2) * cos(dlon)); // harmful
}
complex_t times_conjugate(complex_t z, complex_t w) {
  double re = z.re * w.re + z.im * w.im;
  double im = z.im * w.re - z.re * w.im; // harmful
  return (complex_t){re, im};
}
void spectrum(const complex_t *z, const complex_t *w, complex_t *restrict out, int n) {
  for (int i = 0; i < n; i++)
    out[i] = (complex_t){z[i].re * w[i].re + z[i].im * w[i].im, z[i].im * w[i].re - z[i].re * w[i].im}; // harmful
}
double complex relative(double complex z, double complex w) { return z * conj(w); } // harmful
vector_t cross(vector_t u, vector_t v) {
  return (vector_t){u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x}; // harmful
}
int hull_size(const double (*p)[2], int n, int *kept) {
  int k = 0;
  for (int i = 0; i < n; i++) {
    while (k >= 2) {
      const double *a = p[kept[k - 2]], *b = p[kept[k - 1]];
      if ((b[0] - a[0]) * (p[i][1] - a[1]) - (b[1] - a[1]) * (p[i][0] - a[0]) > 0) break; // harmful
      k--;
    }
    kept[k++] = i;
  }
  return k;
}
float heading(const float from[2], const float to[2], const float ahead[2]) {
  float x = to[0] - from[0], y = to[1] - from[1];
  return atan2f(x * ahead[1] - y * ahead[0], x * ahead[0] + y * ahead[1]); // harmful
}
int meets_box(const float *low, const float *high, const float *origin, const float *inverse) {
  float enter = 0, leave = INFINITY;
  for (int k = 0; k < 3; k++) {
    float a = low[k] * inverse[k] - origin[k] * inverse[k]; // harmful
    float b = high[k] * inverse[k] - origin[k] * inverse[k]; // harmful
    enter = fmaxf(enter, fminf(a, b)), leave = fminf(leave, fmaxf(a, b));
  }
  return enter <= leave;
}
int meets_sphere(const float *o, const float *d, float r) {
  float b = o[0] * d[0] + o[1] * d[1] + o[2] * d[2], c = o[0] * o[0] + o[1] * o[1] + o[2] * o[2] - r * r;
  return b * b - c >= 0; // harmful
}
double volume(const double *a, const double *b, const double *c) {
  double x = b[1] * c[2] - b[2] * c[1]; // harmful
  return a[0] * x + a[1] * (b[2] * c[0] - b[0] * c[2]) + a[2] * (b[0] * c[1] - b[1] * c[0]);
}
