// exp(x) for x near 0, by the first seven terms of its series.
float exp_kernel(float x) {
  float tail = 1.0f / 720;
  tail = tail * x + 1.0f / 120;
  tail = tail * x + 1.0f / 24;
  tail = tail * x + 1.0f / 6;
  tail = tail * x + 0.5f;
  tail = tail * x + 1;
  return tail * x + 1;
}
