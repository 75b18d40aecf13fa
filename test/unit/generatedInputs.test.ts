// Inputs are made from what they must give, so that no parser is its own judge.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readCases } from '../../extension/core/launch/annotation';
import { readNpyHeader } from '../../extension/core/launch/npy';
import { listPoints } from '../../extension/core/launch/points';
import { describeValue } from '../../extension/core/launch/values';
import { indexPython } from '../../extension/core/python/kernels';
import { indexSource } from '../../extension/core/source/kernels';
import { LineIndex } from '../../extension/core/source/positions';
import { findClosing, tokenize, type Span } from '../../extension/core/source/tokens';
import { findStored, RECORD } from '../support/captures';
import { npy } from '../support/npy';
import { scratchFolder } from '../support/scratch';

const RUNS = { seed: 1, numRuns: 100 };
const { folder } = scratchFolder();

/** `NAME` in a piece is a kernel's, and every other kernel in it is a decoy. */
function expectKernelsFound(
  pieces: readonly string[],
  scan: (text: string) => { kernels: readonly { name: string; nameSpan: Span }[] },
): void {
  const holds = (chosen: string[]): void => {
    const text = chosen.map((piece, i) => piece.replace('NAME', `real${i}`)).join('\n');
    const written = text
      .split('\n')
      .flatMap((line, i) => line.match(/real\d+/)?.map((name) => [name, i + 1]) ?? []);
    const lines = new LineIndex(text);
    expect(scan(text).kernels.map(({ name, nameSpan }) => [name, lines.lineOf(nameSpan.start)])).toEqual(
      written,
    );
  };
  fc.assert(fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 12 }), holds), RUNS);
}

test('CUDA kernels are found on their lines, whatever stands between them', () => {
  expectKernelsFound(
    [
      '__global__ void NAME(int n) { if (n < 1) { return; } }',
      'template <typename T, int N = (2 > 1)>\n__global__ void __launch_bounds__(64) NAME(T* p) {}',
      'namespace a::b { extern "C" { __global__ void\nNAME() {} } }',
      '#if 0\n__global__ void no() {\n#else\n__global__ void NAME() {\n#endif\n}',
      '__global__ void no(int n);',
      '// __global__ void no() { \\\n__global__ void no() {}',
      '/* __global__ void no() {\n} */',
      'const char* a = "\\" __global__ void no() {} /*";',
      'const char* b = R"x(\n)" __global__ void no() {}\n)x";',
      "char c = '\"', d = '{'; int e = 1'000;",
      'struct S { bool operator<(S s) const { return 1 < 2; } };',
      '#if 0\n#if 1\n__global__ void no() {}\n#endif\n#endif',
    ],
    indexSource,
  );
});

test('Python kernels are found on their lines, whatever stands between them', () => {
  expectKernelsFound(
    [
      '@triton.jit\ndef NAME(x, N: tl.constexpr):\n    tl.store(x, N)',
      '@triton.autotune(\n    configs=[],\n    key=[")"],\n)\n@triton.jit\ndef NAME(\n    x,\n):\n    pass',
      'if True:\n\t@triton.jit\n\tdef NAME(x):\n\t\ttl.store(x, 1)',
      '# @bench f(1)\ndef NAME(x):\n    return x',
      'def no(x):\n    return x @ x',
      'a = """\n@triton.jit\ndef no(x):\n    tl.store(x, 1)\n\\""" \'\'\'\n"""',
      "b = r'''\n# @bench no()\ndef no(): pass\n'''",
      'c = \'"""\' + "\\"(" # """ [',
      'd = 1 + \\\n    2',
    ],
    indexPython,
  );
});

test('a bracket closes where a count from it first reaches zero', () => {
  const holds = (marks: string[]): void => {
    const tokens = tokenize(marks.join(' '));
    for (const [open, opener] of marks.entries()) {
      const closer = ')]}'['([{'.indexOf(opener)];
      if (closer === undefined) continue;
      let depth = 0;
      const close = marks.findIndex(
        (mark, i) => i >= open && (depth += Number(mark === opener) - Number(mark === closer)) === 0,
      );
      expect(findClosing(tokens, open) ?? -1).toBe(close);
    }
  };
  fc.assert(fc.property(fc.array(fc.constantFrom(...'()[]{}<>;a'), { size: 'medium' }), holds), RUNS);
});

test('a sweep has the combinations that `where` keeps, with the first axis changing slowest', async () => {
  const axis = fc.uniqueArray(fc.integer({ min: 1, max: 30 }), { minLength: 1, maxLength: 5 });
  const holds = async (ms: number[], ns: number[], least: number, separator: string): Promise<void> => {
    const kept = ms.flatMap((m) => ns.filter((n) => m * n >= least).map((n) => `${m} ${n}`));
    const statements = [`m = sweep(${ms})`, `n = sweep(${ns})`, `where = m * n >= ${least}`, 'k<<<m, n>>>()'];
    const [kernel] = indexSource(`// @bench ${statements.join(separator)}\n__global__ void k() {}`).kernels;
    const listed = listPoints(readCases(kernel!)[0]!, undefined, () => Promise.resolve());
    if (kept.length === 0) return void (await expect(listed).rejects.toThrow('drops every combination'));
    expect(
      (await listed).map(({ evaluator }) =>
        ['m', 'n'].map((name) => describeValue(evaluator.variable(name)!)).join(' '),
      ),
    ).toEqual(kept);
  };
  const separator = fc.constantFrom('; ', '\n// @bench ', ';\n/// @bench ');
  await fc.assert(fc.asyncProperty(axis, axis, fc.nat(400), separator, holds), RUNS);
});

test('a .npy file gives its type and size, and is refused if it is cut anywhere', () => {
  const type = fc.constantFrom(['f2', 'f16', 2], ['i4', 'i32', 4], ['u8', 'u64', 8], ['c8', 'f32', 8]);
  const shape = fc.array(fc.integer({ min: 1, max: 4 }), { maxLength: 4 });
  const version = fc.constantFrom(1, 2, 3);
  fc.assert(
    fc.property(
      type,
      shape,
      version,
      fc.boolean(),
      fc.nat(),
      ([dtype, scalar, bytes], sizes, version, littleEndian, cut) => {
        const dataBytes = sizes.reduce<number>((product, size) => product * size, bytes);
        const tuple = `(${sizes.join(', ')}${sizes.length === 1 ? ',' : ''})`;
        const file = npy(`${littleEndian ? '<' : '>'}${dtype}`, tuple, new Uint8Array(dataBytes), {
          version,
        });
        const offsetBytes = file.length - dataBytes;
        expect(readNpyHeader(file, file.length)).toEqual({
          scalar,
          littleEndian,
          dtype,
          offsetBytes,
          dataBytes,
        });
        const start = file.subarray(0, cut % file.length);
        expect(readNpyHeader(start, start.length)).toMatch(/cut short|not a \.npy file/);
      },
    ),
    RUNS,
  );
});

test("a capture's record that is cut anywhere is called damaged", () => {
  const text = JSON.stringify(RECORD);
  expect(findStored(folder, text)).toMatchObject(RECORD);
  const holds = (cut: number): void => {
    expect(() => findStored(folder, text.slice(0, cut))).toThrow('damaged: capture.json is not JSON');
  };
  fc.assert(fc.property(fc.nat(text.length - 1), holds), { seed: 1, numRuns: 30 });
});

test("any value of a capture's record that is lost is named", () => {
  const pathsIn = (value: unknown): string[][] =>
    typeof value === 'object' && value !== null
      ? Object.entries(value).flatMap(([key, inner]) => [
          [key],
          ...pathsIn(inner).map((path) => [key, ...path]),
        ])
      : [];
  for (const path of pathsIn(RECORD)) {
    const record = JSON.parse(JSON.stringify(RECORD));
    path.slice(0, -1).reduce((outer, key) => outer[key], record)[path.at(-1)!] = null;
    expect(() => findStored(folder, JSON.stringify(record))).toThrow(`has no valid \`${path.join('.')}\``);
  }
});

test.each([
  ['launch.allocations.0.address', /"address":"\d+"/, '"address":"x"'],
  ['launch.allocations.0.sizeBytes', /"sizeBytes":512/, '"sizeBytes":0.5'],
  ['launch.allocations', /"allocation":2/, '"allocation":4'],
  ['launch.parameters.0', /"80000000"/, '"8000000g"'],
  ['launch.grid.0', /"grid":\[8/, '"grid":[-8'],
])("a capture's record with an impossible `%s` is refused", (path, written, changed) => {
  const text = JSON.stringify(RECORD).replace(written, changed);
  expect(() => findStored(folder, text)).toThrow(`has no valid \`${path}\``);
});
