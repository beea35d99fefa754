// Templates, loops, vectors and several blocks, with no header, so that it compiles for a GPU too.
template <typename T> struct Complex {
  T re, im;
  Complex operator*(const Complex &o) const { return {re * o.re - im * o.im, re * o.im + im * o.re}; }
};

template <typename T> T dot(const T *x, const T *y, int n) {
  T sum = 0;
  for (int i = 0; i < n; i++)
    sum += x[i] * y[i];
  return sum;
}

using Quad = float __attribute__((ext_vector_type(4)));

Quad blend(Quad a, Quad b, float t) { return (b - a) * t + a; }
Complex<double> square(Complex<double> z) { return z * z; }
float clamped(const float *x, int n, float limit) {
  float length = dot(x, x, n);
  return length > limit ? limit : length * 0.5f - limit * x[0];
}
