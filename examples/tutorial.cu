// The kernels of docs/tutorial.md. Each transposes a row-major matrix of n x n floats.

// @bench n = 4096; bytes = 8 * n * n
// @bench naive<<<dim3(cdiv(n, 32), cdiv(n, 8)), dim3(32, 8)>>>(n, rand(n * n), empty(n * n))
__global__ void naive(int n, const float* in, float* out) {
  int x = blockIdx.x * 32 + threadIdx.x;
  int y = blockIdx.y * 8 + threadIdx.y;
  if (x < n && y < n) out[x * n + y] = in[y * n + x];
}

// This step has two flaws on purpose, which the tutorial finds: it is wrong unless n is a multiple
// of 32, and it has bank conflicts.

// @bench n = 4096; bytes = 8 * n * n; reference = naive
// @bench tiled<<<dim3(cdiv(n, 32), cdiv(n, 32)), dim3(32, 8)>>>(n, rand(n * n), empty(n * n))
__global__ void tiled(int n, const float* in, float* out) {
  __shared__ float tile[32][32];
  int x = threadIdx.x, left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int k = 0; k < 32; k += 8) {
    int y = threadIdx.y + k;
    tile[y][x] = in[(top + y) * n + left + x];
  }
  __syncthreads();
  for (int k = 0; k < 32; k += 8) {
    int y = threadIdx.y + k;
    out[(left + y) * n + top + x] = tile[x][y];
  }
}

// @bench n = 4096; bytes = 8 * n * n; reference = naive
// @bench ROWS = sweep(8, 2, 4, 16, 32); tiles = cdiv(n, 32)
// @bench tuned<ROWS><<<dim3(tiles, tiles), dim3(32, ROWS)>>>(n, rand(n * n), empty(n * n))
template <int ROWS>
__global__ void tuned(int n, const float* in, float* out) {
  __shared__ float tile[32][33];
  int x = threadIdx.x, left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int k = 0; k < 32; k += ROWS) {
    int y = threadIdx.y + k;
    if (top + y < n && left + x < n) tile[y][x] = in[(top + y) * n + left + x];
  }
  __syncthreads();
  for (int k = 0; k < 32; k += ROWS) {
    int y = threadIdx.y + k;
    if (left + y < n && top + x < n) out[(left + y) * n + top + x] = tile[x][y];
  }
}
