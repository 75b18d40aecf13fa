import { describe, expect, test } from 'vitest';
import { readLines } from '../../extension/core/python/lines';
import { redefineConstants } from '../../extension/core/source/constants';
import { annotationEdits } from '../../extension/core/tuning/applying/annotationEdits';
import { applyEdits } from '../../extension/core/tuning/applying/edits';
import { hookOf, keyTellingApart, writtenTensors } from '../../extension/core/tuning/applying/tritonConfigs';
import { editsAtSite, sitesIn } from '../../extension/core/tuning/applying/tritonLaunches';
import { roleOf } from '../../extension/core/tuning/proposing/names';
import { withAskedWarps } from '../../extension/core/tuning/proposing/tritonAxes';
import { readTritonSource } from '../../extension/core/tuning/proposing/tritonSource';
import { readCudaSource } from '../../extension/engine/backends/cuda/source';
import { readPythonSource } from '../../extension/engine/backends/python/source';

const edit = (start: number, end: number, text: string) => ({ file: 'k.cu', start, end, text });

describe('edits of a saved file', () => {
  test("keep its byte order mark, tabs and mixed line ends, and give a new line its neighbour's end", () => {
    // As a source, the text is `a\n\tb = 1\nc\nd`.
    const edits = [edit(9, 9, 'new\n'), edit(7, 8, '22'), edit(2, 2, 'top\n')];
    expect(applyEdits('\ufeffa\r\n\tb = 1\r\nc\nd', edits)).toBe('\ufeffa\r\ntop\r\n\tb = 22\r\nnew\nc\nd');
  });

  test.each([
    ['overlap', [edit(0, 2, ''), edit(1, 3, '')]],
    ['lie past its end', [edit(3, 5, '')]],
  ])('are refused if they %s', (_, edits) => {
    expect(() => applyEdits('abcd', edits)).toThrow('The changes do not fit k.cu.');
  });
});

test("a found launch and its values are one change, at the kernel's indentation", () => {
  const text = '\t// @bench n = 8\n\t__global__ void k(int n) {}\n';
  const source = readCudaSource('/k.cu', new Map([['/k.cu', text]]));
  const [benchmark] = source.benchmarksOf(source.kernels[0]!);
  const found = '// @bench block = 256\n// @bench k<<<1, block>>>(n)';
  expect(applyEdits(text, annotationEdits(benchmark!, ['n = 16', 'block = 64', 'define.A = 1'], found))).toBe(
    [
      '// @bench n = 16',
      '// @bench block = 64',
      '// @bench k<<<1, block>>>(n)',
      '// @bench define.A = 1',
      '__global__ void k(int n) {}',
    ]
      .map((line) => `\t${line}\n`)
      .join(''),
  );
});

test("in a header, only the constants outside functions and classes get a `define`'s value", () => {
  const header = (outer: number) =>
    `namespace a { constexpr int N = ${outer}; }\nint f() { const int N = 2; return N; }`;
  expect(redefineConstants(header(1), new Map([['N', '7']]), true).text).toBe(header(7));
});

test.each([
  ['tuning', 'BLOCK_SIZE_M kBlockN threadsPerBlock BK TILE_DIM NUM_STAGES ITEMS_PER_THREAD XBLOCK'],
  ['problem', 'N HEAD_DIM BLOCK_DMODEL WARP_SIZE WMMA_M KERNEL_RADIUS NUM_BLOCKS USE_TILES PAGE_BLOCK_SIZE'],
])('names that say %s are told from the others', (role, names) => {
  expect(names.split(' ').filter((name) => roleOf(name) !== role)).toEqual([]);
});

describe('a Triton kernel', () => {
  const read = (body: string, decorator = '', rest = '') => {
    const text = `import triton\n${decorator}\n@triton.jit\ndef k(x, y, z, n, B: tl.constexpr):\n    i = tl.program_id(0)\n${body}\n${rest}`;
    const source = readPythonSource('/k.py', new Map([['/k.py', text]]));
    const kernel = source.kernels[0]!;
    return {
      file: { path: '/k.py', text },
      kernel,
      lines: source.index.lines,
      ...readTritonSource(source.index, kernel),
    };
  };
  const STORE = '    tl.store(y + i, 1)';
  const written = (wrapper: string) => {
    const { kernel } = read(STORE);
    const [site] = sitesIn({ path: '/w.py', text: wrapper }, readLines(wrapper).lines, 'k');
    const edits = editsAtSite(site!, kernel, new Map([['B', '64']]));
    return edits && applyEdits(wrapper, edits);
  };

  test.each([
    ['by its place', 'k[g](x, y, z, n, 8)'],
    ['in a variable', 'def f():\n    b = 8\n    grid = (cdiv(n, b),)\n    k[grid](x, y, z, n, B=b)'],
    ["in the module's variable", 'B = 8\ndef f():\n    k[g](x, y, z, n, B=B)'],
  ])('gets a constexpr that is given %s', (_, wrapper) => {
    expect(written(wrapper)).toBe(wrapper.replace('8', '64'));
  });

  test('gets a new argument on a line of its own if the others have one', () => {
    expect(written('k[g](\n\tx,\n\tn,  # size\n)')).toBe('k[g](\n\tx,\n\tn,\n\tB=64,  # size\n)');
  });

  test.each([
    ['sizes a tensor', 'def f():\n    b = 8\n    y = empty(n // b)\n    k[g](x, y, z, n, B=b)'],
    ['is set twice', 'def f():\n    b = 8\n    if n > 9:\n        b = 16\n    k[g](x, y, z, n, B=b)'],
    ['is set again after a colon', 'def f():\n    b = 8\n    if n > 9: b = 16\n    k[g](x, y, z, n, B=b)'],
    ['is a parameter', 'b = 8\ndef f(b):\n    k[g](x, y, z, n, B=b)'],
    ['is another argument too', 'def f():\n    b = 8\n    k[g](x, y, z, b, B=b)'],
  ])('keeps a variable that %s', (_, wrapper) => {
    expect(written(wrapper)).toBeUndefined();
  });

  test('has the tensors restored that it writes, and not those that only give an index', () => {
    const body = '    row = tl.load(x + i)\n    p = y + row\n    tl.atomic_add(p, tl.load(z))';
    expect(writtenTensors(read(body), ['x', 'y', 'z'])).toEqual(['y']);
  });

  test.each([
    ['[triton.Config({"B": 8})]', '', []],
    ['[triton.Config({"B": b}, pre_hook=clear) for b in (8, 16)]', '', ['pre_hook=clear']],
    [
      'configs()',
      'def configs():\n    return [Config({}, pre_hook=a)]',
      ['pre_hook=[*(configs())][0].pre_hook'],
    ],
  ])('keeps the hook of %s', (configs, rest, expected) => {
    const { autotuner, file, lines } = read(STORE, `@triton.autotune(${configs}, [])`, rest);
    expect(hookOf(autotuner!, file, lines)).toEqual(expected);
  });

  test.each([
    ['its autotuner chose', [['num_warps', '8']], '', 8],
    ['its launch gives', [], 'num_warps=8', 8],
    ['are the default', [], '', 4],
    ['are unknown', [], 'num_warps=warps', undefined],
  ] as const)('with specialized warps starts from the warps that %s', (_, chosen, text, expected) => {
    expect(withAskedWarps({ num_warps: 12 }, new Map(chosen), `warp_specialize ${text}`).num_warps).toBe(
      expected,
    );
  });

  test('has its key extended by only the arguments that tell different winners apart', () => {
    const sizes = ['1 5 1', '1 6 2', '2 5 3'].map(
      (size) => new Map(size.split(' ').map((value, i) => ['mnk'.charAt(i), value])),
    );
    expect(keyTellingApart(sizes, ['a', 'b', 'b'], ['m'])).toEqual(['m', 'n']);
    expect(keyTellingApart([sizes[0]!, sizes[0]!], ['a', 'b'], [])).toBeUndefined();
  });
});
