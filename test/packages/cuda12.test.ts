// The other tests use CUDA 13.
import { execFileSync } from 'node:child_process';
import { afterAll, expect, test } from 'vitest';
import type { Code } from '../../extension/core/history/record';
import { assemblyOf } from '../../extension/engine/tools/assembly';
import { findToolchain } from '../../scripts/toolchain';
import { ROOT } from '../../scripts/project';
import { olderToolkitPath } from '../../scripts/requirements';
import { kernelNamed, standInBench } from '../support/standIn';

const toolkitPath = olderToolkitPath!;
const bench = standInBench({ toolkitPath, memcheck: true }, { STAND_IN_DRIVER: '12040' });
afterAll(() => bench.dispose());

const HALVES = `#include <cuda_fp16.h>
struct Pair { half2 a; int b; };
// @bench k<4><<<8, 32>>>(rand(256), {{1, 2}, 3})
template <int N> __global__ void k(half2* out, Pair pair) { out[threadIdx.x] = __hadd2(pair.a, out[N]); }`;

test.each([
  ['NVRTC', HALVES, []],
  ['nvcc', kernelNamed('plain'), ['--forward-unknown-to-host-compiler']],
])(
  "CUDA 12's %s compiles a launch for a driver of CUDA 12.4, which is timed and disassembled",
  async (name, text, flags) => {
    let code: Code | undefined;
    const options = { settings: { flags }, onCode: (given: Code) => (code = given) };
    const result = await bench.runText(text, options);
    expect(result, result.message + bench.log).toMatchObject({
      timing: { medianUs: expect.closeTo(20, 0) },
      resources: { registers: expect.any(Number) },
      memcheck: { verdict: 'clean' },
      environment: { compiler: { name, version: expect.stringMatching(/^12\./) } },
    });
    const { settings } = bench.requestFor(bench.write('k.cu', text));
    expect(
      (await assemblyOf(code!, 'sass', { settings, environment: bench.environment })).lines.join(),
    ).toContain('STG');
  },
);

test("the project's NVRTC and NVML declarations match CUDA 12's headers", () => {
  const { headers } = findToolchain({ toolkitPath, sanitizerPath: '' }, process.env);
  const args = ['-std=c++17', '-fsyntax-only', '-isystem', headers!, 'test/native/declarations.cpp'];
  expect(() => execFileSync(process.env.CXX ?? 'g++', args, { cwd: ROOT })).not.toThrow();
});
