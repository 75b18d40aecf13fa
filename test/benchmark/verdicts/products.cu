// Products whose errors hide behind a factor of 0 or 1, or within the error of TF32.
#include <mma.h>

#include "pairs.cuh"

using namespace nvcuda::wmma;

__device__ float dot(int n, int k, const float* a, const float* b) {
  float sum = 0;
  for (int i = 0; i < k; i++) sum += a[thread_index() / n * k + i] * b[i * n + thread_index() % n];
  return sum;
}

__global__ void plain_matmul(int n, float alpha, const float* a, const float* b, float beta,
                             float* c) {
  float product = alpha * dot(n, n, a, b);
  c[thread_index()] = beta == 0 ? product : product + beta * c[thread_index()];
}

// @bench bug = None; n = 256; alpha = 1.0f; beta = 0.0f; a = randn(n * n); b = randn(n * n)
// @bench c = empty(n * n); scaled_matmul<<<n, n>>>(n, alpha, a, b, beta, c, bug)
// @bench reference = plain_matmul<<<n, n>>>(n, alpha, a, b, beta, c)
__global__ void scaled_matmul(int n, float alpha, const float* a, const float* b, float beta,
                              float* c, int bug) {
  float sum = 0;
  for (int i = n - 1; i >= 0; i--) sum += a[blockIdx.x * n + i] * b[i * n + threadIdx.x];
  if (bug != AlphaIgnored) sum *= alpha;
  if (bug != BetaIgnored && beta != 0) sum = fmaf(beta, c[thread_index()], sum);
  c[thread_index()] = sum;
}

using Sums = fragment<accumulator, 16, 16, 8, float>;

// A warp's 16 by 16 tile of the product, where `a` and `b` point to the tile's rows and columns.
__device__ __forceinline__ Sums tile_product(int n, int k, const float* a, const float* b) {
  fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> left;
  fragment<matrix_b, 16, 16, 8, precision::tf32, row_major> right;
  Sums sums;
  fill_fragment(sums, 0);
  for (int i = 0; i < k; i += 8) {
    load_matrix_sync(left, a + i, k), load_matrix_sync(right, b + i * n, n);
    for (float& each : left.x) each = __float_to_tf32(each);
    for (float& each : right.x) each = __float_to_tf32(each);
    mma_sync(sums, left, right, sums);
  }
  return sums;
}

__device__ float gelu(float x) { return 0.5f * x * (1 + erff(0.70710678f * x)); }

__device__ float tanh_gelu(float x) {
  return 0.5f * x * (1 + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)));
}

__global__ void plain_linear_gelu(int n, int k, const float* a, const float* b, float* c) {
  c[thread_index()] = gelu(dot(n, k, a, b) * rsqrtf(k));
}

// @bench bug = None; n = 256; k = 1024; a = randn(n * k); b = randn(k * n); c = empty(n * n)
// @bench tf32_linear_gelu<<<dim3(n / 16, n / 16), 32>>>(n, k, a, b, c, bug)
// @bench reference = plain_linear_gelu<<<n, n>>>(n, k, a, b, c)
__global__ void tf32_linear_gelu(int n, int k, const float* a, const float* b, float* c, int bug) {
  Sums sums = tile_product(n, k, a + blockIdx.y * 16 * k, b + blockIdx.x * 16);
  for (float& each : sums.x)
    each = bug == TanhApproximation ? tanh_gelu(each * rsqrtf(k)) : gelu(each * rsqrtf(k));
  store_matrix_sync(c + blockIdx.y * 16 * n + blockIdx.x * 16, sums, n, mem_row_major);
}

__global__ void plain_two_layers(const float* x, const float* up, const float* down, float* y) {
  __shared__ float hidden[256];
  hidden[threadIdx.x] = gelu(dot(16, 64, x, up) / 8);
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < 16; i++)
    sum += hidden[threadIdx.x / 16 * 16 + i] * down[i * 16 + threadIdx.x % 16];
  y[thread_index()] = sum;
}

// The second product rounds what the first has given, whatever the inputs are.
// @bench bug = None; n = 4096; x = randn(n * 64); up = randn(64 * 16); down = randn(16 * 16)
// @bench y = empty(n * 16); tf32_two_layers<<<n / 16, 32>>>(x, up, down, y, bug)
// @bench reference = plain_two_layers<<<n / 16, 256>>>(x, up, down, y)
__global__ void tf32_two_layers(const float* x, const float* up, const float* down, float* y,
                                int bug) {
  __shared__ __align__(32) float hidden[256];
  Sums sums = tile_product(16, 64, x + blockIdx.x * 16 * 64, up);
  for (float& each : sums.x) each = gelu(each / 8) * (bug == Times1015 ? 1.015f : 1);
  store_matrix_sync(hidden, sums, 16, mem_row_major);
  __syncwarp();
  store_matrix_sync(y + blockIdx.x * 256, tile_product(16, 16, hidden, down), 16, mem_row_major);
}
