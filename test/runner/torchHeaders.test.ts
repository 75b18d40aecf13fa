import { afterAll, expect, test } from 'vitest';
import { standInBench } from '../support/standIn';

const bench = standInBench({ arch: 'sm_90a' });
afterAll(() => bench.dispose());

test("a CUDA kernel on PyTorch's own type compiles with the chosen interpreter's headers", async () => {
  const { launch, message } = await bench.runText(
    `#include <c10/util/BFloat16.h>
// @bench twice<c10::BFloat16><<<4, 256>>>(zeros(1024))
template <typename T>
__global__ void twice(T* x) { x[threadIdx.x] = T(2.f * float(x[threadIdx.x])); }
`,
    { inspectOnly: true },
  );
  expect(launch?.arguments[0]?.sizeBytes, message).toBe(2048);
});
