import { afterAll, expect, test } from 'vitest';
import { FORMS, survivingLines, type Form } from '../../extension/core/assembly/listing';
import type { Code } from '../../extension/core/history/record';
import { parseSettings } from '../../extension/core/settings';
import { assemblyOf } from '../../extension/engine/tools/assembly';
import { STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const bench = standInBench({ arch: 'sm_90a' });
afterAll(() => bench.dispose());

const TEXT = `#include "lanes.h"
__device__ __noinline__ float far(float x) { return __sinf(x); }
__global__ void other(double* y) { *y += 1; }
__global__ void k(const float* x, float* y) {
  float value = x[threadIdx.x];
  value = swapped(value);
  y[threadIdx.x] = far(value);
}
`;
const header = bench.write(
  'my kérnels/lanes.h',
  '__device__ inline float swapped(float x) {\n  return __shfl_xor_sync(~0u, x, 1);\n}\n',
);

async function listingOf(form: Form, text = TEXT, toolkitPath = STAND_IN_SETTINGS.toolkitPath) {
  const file = bench.write('my kérnels/k.cu', text);
  let code: Code | undefined;
  await bench.run(file, {
    kernel: 'k',
    inspectOnly: true,
    origin: 'annotation',
    onCode: (given) => (code = given),
  });
  return {
    file,
    ...(await assemblyOf(code!, form, {
      settings: parseSettings({ toolkitPath }),
      environment: process.env,
    })),
  };
}

test.each(FORMS)(
  '%s has the kernel and what it calls, each instruction with its source line',
  async (form) => {
    const { file, lines, places } = await listingOf(form);
    const placesOf = (pattern: RegExp) =>
      places[lines.findIndex((line) => !line.startsWith('//') && pattern.test(line))];
    expect(placesOf(/ld\.global|LDG/)).toEqual([{ file, line: 5 }]);
    expect(placesOf(/shfl|SHFL/)).toEqual([
      { file: header, line: 2 },
      { file, line: 6 },
    ]);
    expect(placesOf(/sin\.|MUFU\.SIN/)).toEqual([{ file, line: 2 }]);
    expect(placesOf(/st\.global|STG/)).toEqual([{ file, line: 7 }]);
    expect(lines).toContain('// lanes.h: return __shfl_xor_sync(~0u, x, 1);');
    expect(lines.join('\n')).not.toMatch(/f64|DADD|kl_probe|NOP/);
  },
);

test.each(FORMS)('%s stays the same when lines move, so that a diff has only what changed', async (form) => {
  expect((await listingOf(form, `// A note.\n\n${TEXT}`)).lines).toEqual((await listingOf(form)).lines);
});

test('a link follows its line through later edits, and ends when the line changes', () => {
  expect([...survivingLines('a\nb\nc\nd\n', 'new\na\n  b\nC\nd\n')]).toEqual([
    [1, 2],
    [2, 3],
    [4, 5],
  ]);
});

test('without nvdisasm, or a kernel that compiles, it says so', async () => {
  await expect(listingOf('sass', TEXT, '/nowhere')).rejects.toThrow(
    'nvdisasm, which shows SASS and places it at source lines, was not found',
  );
  await expect(listingOf('ptx', TEXT.replace('x[', 'oops['))).rejects.toThrow('no one compiled kernel');
});
