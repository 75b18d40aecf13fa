// Captures that are written by hand, with what the real compiler says of their kernels.
import { writeFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import type { SavedAllocation } from '../../extension/core/capture/capture';
import { declaredParameters } from '../../extension/core/capture/signature';
import { Captures } from '../../extension/engine/store/captures';
import { readCudaSource } from '../../extension/engine/backends/cuda/source';
import { standInBench } from '../support/standIn';

const bench = standInBench({ memcheck: true });
afterAll(() => bench.dispose());

const BYTES = 512;
const at = (offset: number) => 0x7e00_0000_0000n + BigInt(offset);
const WRITTEN = { isWritten: true };

/** Its allocations touch and are all zero, and the stand-in changes two bytes behind the last pointer. */
async function replay(
  code: string,
  signature: string,
  offsets: number[][],
  memory: Partial<SavedAllocation>[],
  inspectOnly = false,
) {
  const file = bench.write('kernel.cu', code);
  const [kernel] = readCudaSource(file).kernels;
  const allocations = memory.map((own, i) => ({
    ...{ address: String(at(i * BYTES)), sizeBytes: BYTES, kind: 'device' as const, pointers: [] },
    ...{ hasInnerPointer: false, isInitial: false, isWritten: false, varies: false, ...own },
  }));
  const parameters = offsets.map((words) =>
    Buffer.from(BigUint64Array.from(words, at).buffer).toString('hex'),
  );
  const fill = async (folder: string) => {
    for (const i of allocations.keys()) {
      writeFileSync(`${folder}/${i}.input`, Buffer.alloc(BYTES));
      writeFileSync(`${folder}/${i}.result`, Buffer.alloc(BYTES).fill(1, 0, 1).fill(0x48, 15, 16));
    }
    return {
      ...{ version: 1 as const, file, kernel: kernel!.qualifiedName, createdAt: '2026-01-01', number: 1 },
      ...{ command: [], args: [], workingFolder: '/', declared: declaredParameters(kernel!) },
      launch: {
        ...{ signature, parameters, allocations, sharedBytes: 0, cooperative: false, otherAttributes: [] },
        ...{ hasVariables: true, isSuballocated: false, hasResult: true },
        grid: [8, 1, 1] as [number, number, number],
        block: [32, 1, 1] as [number, number, number],
      },
    };
  };
  await new Captures(bench.environment).add(1e9, fill, () => undefined);
  return bench.run(file, { inspectOnly });
}

test('a buffer that is named like an end, and was written, is a buffer', async () => {
  const code = '__global__ void k(int* cellStart, int* cellEnd) { *cellEnd = *cellStart; }';
  const { output, memcheck } = await replay(code, 'k(int*, int*)', [[0], [BYTES]], [{}, WRITTEN]);
  expect([output.verdict, output.compared?.map(({ name }) => name), memcheck.verdict]).toEqual([
    'match',
    ['cellEnd'],
    'clean',
  ]);
});

test('a range that ends where another buffer begins is not moved apart from it', async () => {
  const code =
    'struct Span { int *begin, *end; };\n__global__ void k(Span s, int* out) { *out = s.end - s.begin; }';
  const { memcheck } = await replay(code, 'k(Span, int*)', [[0, BYTES], [BYTES]], [{}, WRITTEN]);
  expect([memcheck.verdict, memcheck.problem?.cause]).toEqual([
    'inconclusive',
    expect.stringContaining("`s` may point to one buffer's end"),
  ]);
});

test('what a void pointer has in a shared allocation is not compared as floats', async () => {
  const code = '__global__ void k(float* out, void* indices) { *out = *(int*)indices; }';
  const { output } = await replay(
    code,
    'k(float*, void*)',
    [[0], [256]],
    [{ ...WRITTEN, hasInnerPointer: true }],
  );
  expect(output.verdict).toBe('unchecked');
});

test('an edit that no longer writes a variable is pointed out', async () => {
  const memory = [WRITTEN, { ...WRITTEN, kind: 'variable' as const, symbol: 'total' }];
  const { message, warnings } = await replay(
    '__global__ void k(int* out) { *out = 1; }',
    'k(int*)',
    [[0]],
    memory,
  );
  expect([message, warnings[0]?.message]).toEqual([
    expect.stringContaining('Take care'),
    expect.stringContaining('no longer uses `total`'),
  ]);
});

test.each([
  ['__global__ void k(float4* x) {}', 'k(double2*)'],
  ['struct S { int a; };\n__global__ void k(S* x) {}', 'k(Other*)'],
])('%s is not given the launch of %s', async (code, signature) => {
  expect((await replay(code, signature, [[0]], [{}])).message).toContain('in its program');
});

test.each([
  ['template <class T, bool B, unsigned N> __global__ void k(T* x) {}', 'void k<float4, true, 3u>(float4*)'],
  ['enum Op { A, B };\ntemplate <Op O> __global__ void k(void* x) {}', 'void k<(Op)1>(void*)'],
  [
    '__device__ float relu(float x) { return x; }\ntemplate <float (*F)(float)> __global__ void k(float* x) { *x = F(*x); }',
    'void k<&(relu(float))>(float*)',
  ],
  [
    'template <class T> struct V { using type = T; };\ntemplate <class T> __global__ void k(typename V<T>::type* x) {}',
    'void k<int2>(V<int2>::type*)',
  ],
  [
    'template <class T> struct R { using type = void; };\ntemplate <class T> __global__ typename R<T>::type k(T* x) {}',
    'R<float>::type k<float>(float*)',
  ],
  [
    'namespace { struct S { int a; }; }\n__global__ void k(const S* x) {}',
    'k((anonymous namespace)::S const*)',
  ],
  ['extern "C" __global__ void k(float2* x) {}', 'k'],
])('%s is compiled for %s', async (code, signature) => {
  const { launch, message } = await replay(code, signature, [[0]], [{}], true);
  expect(launch?.origin, message).toBe('captured');
});
