// Launches the reference kernels for Nsight Compute, with no code of Kernel Lens involved.
// Usage: ncu_target REPEATS KERNEL:SIZE[:BLOCK]...
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "../fixtures/reference.cu"

__global__ void empty() {}

struct Launch {
  std::string kernel;
  int size;
  int block;
};

template <class Distribution>
float* random_buffer(size_t count, Distribution distribution) {
  static std::minstd_rand generator;
  std::vector<float> values(count);
  for (float& value : values) value = distribution(generator);
  float* buffer;
  cudaMalloc(&buffer, count * sizeof(float));
  cudaMemcpy(buffer, values.data(), count * sizeof(float), cudaMemcpyHostToDevice);
  return buffer;
}

int main(int argc, char** argv) {
  std::vector<Launch> launches;
  size_t uniform_count = 1, normal_count = 1;
  for (int i = 2; i < argc; i++) {
    char name[32] = "";
    int size = 0, block = 256;
    std::sscanf(argv[i], "%31[^:]:%d:%d", name, &size, &block);
    const std::string kernel = name;
    launches.push_back({kernel, size, block});
    const size_t count = kernel == "transpose" || kernel == "matmul" ? size_t(size) * size : size;
    uniform_count = std::max(uniform_count, count);
    if (kernel == "matmul") normal_count = std::max(normal_count, count);
  }
  const std::uniform_real_distribution<float> uniform;
  const std::normal_distribution<float> normal;
  float *x = random_buffer(uniform_count, uniform), *y = random_buffer(uniform_count, uniform);
  float *a = random_buffer(normal_count, normal), *b = random_buffer(normal_count, normal);
  for (int repeat = 0; repeat < std::atoi(argv[1]); repeat++) {
    for (const auto& [kernel, n, block] : launches) {
      if (kernel == "empty") empty<<<1, 1>>>();
      if (kernel == "spin") spin<<<1, 1>>>(n * 1000ull);
      if (kernel == "saxpy") saxpy<<<(n + block - 1) / block, block>>>(n, 0.001f, x, y);
      if (kernel == "transpose") transpose<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(n, x, y);
      if (kernel == "matmul") matmul<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(n, a, b, y);
    }
  }
  const cudaError_t error = cudaDeviceSynchronize();
  if (error != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  return error != cudaSuccess;
}
