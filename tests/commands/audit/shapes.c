/* Each function's name starts with the worst severity that an audit must give it. */
#include <math.h>

typedef struct { double re, im; } complex_t;
typedef float float4 __attribute__((vector_size(16)));

double high_guarded_root(double a, double b, double c) {
  double d = b * b - 4 * a * c;
  if (d < 0) return -1;
  return sqrt(d);
}
void high_heights(float *restrict h, const float *r, const float *x, int n) {
  for (int i = 0; i < n; i++) h[i] = sqrtf(r[i] * r[i] - x[i] * x[i]);
}
double high_sphere(double r, double x, double y) { return sqrt(r * r - x * x - y * y); }
double high_log(double a, double b, double c, double d) { return log(a * b - c * d); }
float high_angle(float ux, float uy, float vx, float vy) { return acosf(ux * vx + uy * vy); }
float high_attention(float x, float scale, float scaled_max) { return expf(x * scale - scaled_max); }
double high_inverse(const double m[4]) { return m[3] / (m[0] * m[3] - m[1] * m[2]); }
int high_cell(float x, float origin, float per_unit) { return (int)floorf(x * per_unit - origin * per_unit); }
int high_bucket(double x, double scale, double offset) { return (int)(x * scale - offset); }
int high_side(double a, double b, double c, double x, double y) { return a * x + b * y + c > 0; }
int high_nearer(float ax, float ay, float bx, float by) { return ax * ax + ay * ay < bx * bx + by * by; }
int high_orient3d(const double *a, const double *b, const double *c) {
  return a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) + a[2] * (b[0] * c[1] - b[1] * c[0]) > 0;
}
double high_merged(double a, double b, double c, double d, double (*other)(void), int which) {
  return sqrt(which ? a * b - c * d : other());
}
double high_error_term(double a, double b, double *high) {
#pragma clang fp contract(on)
  double p = a * b;
  *high = p;
  return a * b - p;
}
void high_split(double a, double *high, double *low) {
  double c = 134217729.0 * a;
  *high = c - (c - a);
  *low = a - *high;
}
double high_compensated_dot(const double *x, const double *y, int n) {
  double sum = 0, lost = 0;
  for (int i = 0; i < n; i++) {
    double p = x[i] * y[i], t = sum + p;
    lost += (sum - t) + p;
    sum = t;
  }
  return sum + lost;
}

void medium_cross(float *restrict o, const float *u, const float *v) {
  o[0] = u[1] * v[2] - u[2] * v[1];
  o[1] = u[2] * v[0] - u[0] * v[2];
  o[2] = u[0] * v[1] - u[1] * v[0];
}
complex_t medium_complex(complex_t z, complex_t w) {
  return (complex_t){z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re};
}
float4 medium_lanes(float4 a, float4 b, float4 c, float4 d) { return a * d - b * c; }
float medium_weight(float x) { return 1 - x * (1 / x); }
double medium_remainder(double x, double y) { return x - y * floor(x / y); }

void low_axpy(float *restrict y, const float *x, float a, int n) {
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}
double low_norm(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * x[i];
  return sqrt(sum);
}
double low_cholesky(const double *row, double diagonal, int n) {
  for (int i = 0; i < n; i++) diagonal -= row[i] * row[i];
  return sqrt(diagonal);
}
float low_normalise(float x, float y, float z) { return x / sqrtf(x * x + y * y + z * z); }
float low_dot(const float *u, const float *v) { return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]; }
float low_lerp(float a, float b, float t) { return a + t * (b - a); }
float low_mix(float a, float b, float t) { return (1 - t) * a + t * b; }
float low_relu(float w, float x, float b) { return fmaxf(w * x + b, 0); }
float low_sigmoid(float w, float x, float b) { return 1 / (1 + expf(-(w * x + b))); }
float low_layer_norm(float x, float sum, float per_item, float eps) { return x / sqrtf(sum * per_item + eps); }
int low_to_byte(float x) { return (int)(x * 255 + 0.5f); }
double low_rational(double x) { return (1 + x * (0.3 + x * 0.01)) / (1 - x * (0.7 - x * (0.2 - x * 0.03))); }
double low_newton(double x, double r) { return r + r * (1 - x * r); }
double low_cosine_to_sine(double c) { return sqrt(1 - c * c); }
void low_butterfly(double *restrict o, double a, double wr, double wi, double xr, double xi) {
  double t = wr * xr - wi * xi;
  o[0] = a + t;
  o[1] = a - t;
}
double low_shifted_exp2(double x) {
  double t = x * 1.4426950408889634, k = (t + 0x1.8p52) - 0x1.8p52, f = t - k;
  return ldexp(1 + f * (0.6931 + f * (0.2402 + f * 0.0555)), (int)k);
}
double low_rational_exp(double x) {
  int k = (int)(1.4426950408889634 * x + copysign(0.5, x));
  double r = x - k * 0.6931471805599453, t = r * r;
  double c = r - t * (0.16666666666666602 + t * (-0.0027777777777015593 + t * 6.613756321437934e-05));
  return ldexp(1 + r + r * c / (2 - c), k);
}
