// What the CUDA pairs share. A kernel takes its mutation as the argument `bug`.
#pragma once

enum Bug {
  None,
  AddIsNotAtomic,
  AlphaAsFloat,
  AlphaIgnored,
  BetaIgnored,
  EdgeRepeated,
  Exclusive,
  FutureKeyVisible,
  IndexSwapped,
  LastElementDropped,
  LastRowUnwritten,
  LastStepMissing,
  MistypedConstant,
  NotRescaled,
  PartialTileDropped,
  PositionsFromOne,
  ScaleOfOnePlusRate,
  TanhApproximation,
  Times1015,
  Times105,
  Truncation,
  UnbiasedVariance,
};

constexpr unsigned kAllLanes = 0xffffffff;

template <typename T>
__device__ T warp_sum(T value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

__device__ inline float warp_max(float value) {
  for (int step = 16; step > 0; step /= 2)
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, step));
  return value;
}

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
