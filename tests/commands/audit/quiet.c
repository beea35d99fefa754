/* Fusing moves only last bits here, or does harm only on inputs that the code rules out. */
#include <assert.h>
#include <math.h>
#include <stdint.h>

typedef struct { float x, y, z; } vector_t;
typedef struct { float re, im; } complex_t;
struct particle { vector_t at, speed; float inverse_mass; };

static inline float dot(vector_t a, vector_t b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline vector_t plus(vector_t a, float s, vector_t b) {
  return (vector_t){a.x + s * b.x, a.y + s * b.y, a.z + s * b.z};
}
static inline vector_t cross(vector_t u, vector_t v) {
  return (vector_t){u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x};
}

/* Inputs that are ruled out. */
double asserted(double a, double b, double c, double d) {
  assert(a > c && b > d && c > 0 && d > 0 && a > 2 * c);
  return sqrt(a * b - c * d);
}
double checked(double r, double x) {
  if (fabs(x) > 0.5 * r) return 0;
  return sqrt(r * r - x * x);
}
int is_stiff(float k, float m, float c) {
  if (k <= 0 || m <= 0 || c <= 0) return 0;
  return k * m + c > 0;
}
float reduced_mass(float a, float b, float inertia, float arm) {
  float k = a + b + inertia * arm * arm;
  return k > 0 ? 1 / k : 0;
}
static const double scales[3] = {0.5, 2, 4};
double exact_products(double x, double y, int i) { return sqrt(x * scales[i] - y); }

/* Branches that meet at the boundary. */
void bounce(struct particle *p, vector_t normal, float restitution) {
  float approach = dot(p->speed, normal);
  if (approach < 0) p->speed = plus(p->speed, -(1 + restitution) * approach, normal);
}
float drained(float level, float rate, float dt) {
  float left = level - rate * dt;
  return left < 0 ? 0 : left;
}
void drain_all(float *level, const float *rate, float dt, int n) {
  for (int i = 0; i < n; i++) {
    level[i] -= rate[i] * dt;
    if (level[i] < 0) level[i] = 0;
  }
}
float spring_force(float depth, float stiffness, float damping, float speed, float weight) {
  float force = stiffness * depth - damping * speed;
  if (force > 0) return weight + force;
  return weight;
}
double huber(double x, double w, double y, double limit) {
  double r = fabs(x * w - y);
  return r <= limit ? 0.5 * r * r : limit * (r - 0.5 * limit);
}
float elu(float w, float x, float b) {
  float y = w * x + b;
  return y > 0 ? y : expm1f(y);
}
float smoothstep(float x, float scale, float offset) {
  float t = x * scale - offset;
  if (t <= 0) return 0;
  if (t >= 1) return 1;
  return t * t * (3 - 2 * t);
}
float soft_threshold(float x, float gradient, float step, float penalty) {
  float y = x - step * gradient;
  return y > penalty ? y - penalty : y < -penalty ? y + penalty : 0;
}
float sine_from_cosine(float c) {
  float s = 1 - c * c;
  return s > 0 ? sqrtf(s) : 0;
}

/* A lost zero that is next added to something. */
void spin(struct particle *p, int n, vector_t turn, float dt) {
  for (int i = 0; i < n; i++) p[i].speed = plus(p[i].speed, dt, cross(turn, p[i].at));
}
void butterfly(complex_t *a, complex_t *b, const complex_t *w, int n) {
  for (int i = 0; i < n; i++) {
    complex_t t = {w[i].re * b[i].re - w[i].im * b[i].im, w[i].re * b[i].im + w[i].im * b[i].re}, u = a[i];
    a[i] = (complex_t){u.re + t.re, u.im + t.im}, b[i] = (complex_t){u.re - t.re, u.im - t.im};
  }
}
int escape_time(double cr, double ci, int limit) {
  double x = 0, y = 0;
  int n = 0;
  for (; n < limit && x * x + y * y <= 4; n++) {
    double t = x * x - y * y + cr;
    y = 2 * x * y + ci, x = t;
  }
  return n;
}
void normalise_layer(float *x, int n, float epsilon) {
  float sum = 0, squares = 0;
  for (int i = 0; i < n; i++) sum += x[i], squares += x[i] * x[i];
  float mean = sum / n, scale = 1 / sqrtf(squares / n - mean * mean + epsilon);
  for (int i = 0; i < n; i++) x[i] = (x[i] - mean) * scale;
}

/* Ordinary numerical code. */
void biquad(float *x, int n, const float c[5], float state[2]) {
  for (int i = 0; i < n; i++) {
    float y = c[0] * x[i] + state[0];
    state[0] = c[1] * x[i] - c[3] * y + state[1];
    state[1] = c[2] * x[i] - c[4] * y;
    x[i] = y;
  }
}
void tridiagonal(const double *a, const double *b, double *c, double *d, int n) {
  for (int i = 1; i < n; i++) {
    double m = 1 / (b[i] - a[i] * c[i - 1]);
    c[i] *= m, d[i] = (d[i] - a[i] * d[i - 1]) * m;
  }
}
double newton_root(double a) {
  double x = a;
  while (fabs(x * x - a) > 1e-9) x -= (x * x - a) / (2 * x);
  return x;
}
int nearest(const vector_t *points, int n, vector_t to) {
  int best = 0;
  float least = INFINITY;
  for (int i = 0; i < n; i++) {
    vector_t d = plus(points[i], -1, to);
    if (dot(d, d) < least) least = dot(d, d), best = i;
  }
  return best;
}
void adam(float *w, float *m, float *v, const float *g, int n, float b1, float b2, float rate) {
  for (int i = 0; i < n; i++) {
    m[i] = b1 * m[i] + (1 - b1) * g[i];
    v[i] = b2 * v[i] + (1 - b2) * g[i] * g[i];
    w[i] -= rate * m[i] / (sqrtf(v[i]) + 1e-8f);
  }
}
double welford(const double *x, int n) {
  double mean = 0, spread = 0;
  for (int i = 0; i < n; i++) {
    double delta = x[i] - mean;
    mean += delta / (i + 1), spread += delta * (x[i] - mean);
  }
  return sqrt(spread / n);
}
double gaussian(double x, double mean, double precision, double log_norm) {
  return exp(-0.5 * precision * (x - mean) * (x - mean) - log_norm);
}
double vapour_pressure(double a, double b, double t) { return exp(a - b * t); }
float sigmoid(float w, float x, float b) { return 1 / (1 + expf(-(w * x + b))); }
uint8_t grey(uint8_t r, uint8_t g, uint8_t b) { return (uint8_t)(0.299f * r + 0.587f * g + 0.114f * b + 0.5f); }
int16_t to_sample(float x, float gain) { return (int16_t)(x * gain + (x < 0 ? -0.5f : 0.5f)); }
double leapfrog(double x, double before, double force, double dt) { return 2 * x - before + force * dt * dt; }
double oscillator(double x, double v, double k, double c) { return -k * x - c * v; }
void turn_rows(double *x, double *y, int n, double c, double s) {
  for (int i = 0; i < n; i++) {
    double t = c * x[i] + s * y[i];
    y[i] = c * y[i] - s * x[i], x[i] = t;
  }
}
