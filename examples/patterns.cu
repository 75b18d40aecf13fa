// Two pairs of kernels that do the same work at different speeds. Benchmark or profile each
// to see which line is to blame.

// @bench n = 1 << 24
// @bench copy_coalesced<<<n / 256, 256>>>(n, rand(n), empty(n))
// @bench bytes = 8 * n
__global__ void copy_coalesced(int n, const float* in, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i];
  out[i] = value;
}

// Neighbouring threads read floats that are 128 bytes apart.
// @bench n = 1 << 24
// @bench copy_strided<<<n / 256, 256>>>(n, rand(n), empty(n))
// @bench bytes = 8 * n
__global__ void copy_strided(int n, const float* in, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i % (n / 32) * 32 + i / (n / 32)];
  out[i] = value;
}

// Without the padding, a column of the tile lies in one bank.
// @bench n = 4096
// @bench[conflicts] transpose<0><<<dim3(n / 32, n / 32), dim3(32, 8)>>>(n, rand(n * n), empty(n * n))
// @bench[padded] transpose<1><<<dim3(n / 32, n / 32), dim3(32, 8)>>>(n, rand(n * n), empty(n * n))
// @bench bytes = 8 * n * n
template <int PADDING>
__global__ void transpose(int n, const float* in, float* out) {
  __shared__ float tile[32][32 + PADDING];
  int x = threadIdx.x, y = threadIdx.y;
  for (int k = 0; k < 32; k += 8) {
    tile[y + k][x] = in[(blockIdx.y * 32 + y + k) * n + blockIdx.x * 32 + x];
  }
  __syncthreads();
  for (int k = 0; k < 32; k += 8) {
    float value = tile[x][y + k];
    out[(blockIdx.x * 32 + y + k) * n + blockIdx.y * 32 + x] = value;
  }
}
