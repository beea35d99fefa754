// The files beside this one are made from it, as README.md says.
#define INDEX int i = blockIdx.x * blockDim.x + threadIdx.x
extern "C" {
__global__ void scale_add(int n, float a, const float *x, float *y) {
  INDEX;
  if (i < n) y[i] = a * x[i] + y[i];
}
__global__ void discriminant_root(const float *b, const float *c, float *out) {
  INDEX;
  out[i] = sqrtf(b[i] * b[i] - c[i] * c[i + 1]);
}
__global__ void warp_softmax(const float *x, float scale, float *out) {
  float own = x[threadIdx.x], top = own;
  for (int step = 2; step; step /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, step));
  out[threadIdx.x] = exp2f(own * scale - top * scale);
}
__global__ void ratio(unsigned long n, const double *x, double *out) {
  unsigned long i = blockIdx.x * (unsigned long)blockDim.x + threadIdx.x;
  if (i < n) out[i] = fmax((x[i] * 3 + 1) / x[i + 1], out[i]);
}
__global__ void mirror(const float *x, float scale, float *out) {
  __shared__ float tile[64];
  tile[threadIdx.x] = x[threadIdx.x] * scale + 1;
  __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x] / scale;
}
__global__ void running_sum(const float *x, int n, float *out) {
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < n; k++) sum += x[k] * x[k];
  *out = sum;
}
}
