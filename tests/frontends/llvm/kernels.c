/* A little of everything that a compiler puts around multiply-adds. */
typedef float v4 __attribute__((ext_vector_type(4)));
struct point { float x, y; double z; };
float expf(float);
void use(float);
static const float table[4] = {1, 2, 3.5f, 0.1f};

void axpy(int n, float a, const float *x, float *restrict y) {
  for (int i = 0; i < n; i++) y[i] = a * x[i] + y[i];
}

float root(float a, float b, float c) {
  float square = b * b;
  float d = square - 4 * a * c;
  return d < 0 ? 0 : (__builtin_sqrtf(d) - b) / (2 * a);
}

v4 blend(v4 a, v4 b, float s) { return (a * b.wzyx + s) * 3.0f - a; }

struct point rotate(struct point p, float c, float s) {
  return (struct point){p.x * c - p.y * s, p.x * s + p.y * c, p.z * c + 1};
}

float choose(int k, float a, float b) {
  switch (k) {
  case 0: return a * b + 1;
  case 1: return -(a * b) - table[k & 3];
  case 7: use(a * a - b);
  default: return expf(a * b - a);
  }
}

float threaded(const unsigned char *code, float a, float b) {
  static void *steps[] = {&&grow, &&shrink, &&stop};
  a = a * b + b;
  goto *steps[*code++];
grow:
  a = a * b + 1;
  goto *steps[*code++];
shrink:
  b = b * a - 2;
  goto *steps[*code++];
stop:
  return a;
}
