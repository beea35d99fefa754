// 2^x in float for |x| < 100, from a table of quarter powers and a polynomial.
static const float quarters[4] = {1.f, 0x1.306fep0f, 0x1.6a09e6p0f, 0x1.ae89fap0f};

float power_of_two(float x) {
  union { float value; int bits; } shifted = {x * 4 + 0x1.8p23f}, scale;
  float r = x - (shifted.value - 0x1.8p23f) * 0.25f;
  int k = shifted.bits - 0x4b400000;
  scale.bits = (127 + (k >> 2)) << 23;
  float p = r * (0x1.62e43p-1f + r * (0x1.ebfbep-3f + r * (0x1.c6b08ep-5f + r * 0x1.3b2ab6p-7f)));
  return (quarters[k & 3] + quarters[k & 3] * p) * scale.value;
}
