import { expect, test } from 'vitest';
import { casesOf } from '../../extension/core/python/borrowing';
import { indexPython } from '../../extension/core/python/kernels';
import { placesOf, withPlaces } from '../../extension/core/python/stringPlaces';
import { LineIndex } from '../../extension/core/source/positions';

const found = (text: string) =>
  indexPython(text).kernels.map(
    ({ name, nameSpan }) => `${name}:${new LineIndex(text).lineOf(nameSpan.start)}`,
  );

test.each([
  [
    'S = """\n__global__ void a(float* x) {}\ntemplate <int N>\n__global__ void b() {}\n"""\nload_inline(S)',
    ['a:2', 'b:4'],
  ],
  [`k = cp.RawKernel(r'''\nextern "C" __global__ void a() { printf("\\n"); }''', 'a')`, ['a:2']],
  ['k = RawModule(code="// note\\nextern \\"C\\" __global__ void a() {}")', ['a:1']],
  [
    'def make(n):\n    return _compile_kernel(f"""\n    __global__ void a(float* x) {{ x[0] = {n}; }}\n    """)',
    ['a:3'],
  ],
  ['"""Use load_inline on\n__global__ void a() {}\n"""', []],
  ['expected = "__global__ void a() {}"', []],
])('the kernels in %j are %j', (text, kernels) => {
  expect(found(text)).toEqual(kernels);
});

test('a kernel of an operator borrows the call that names its library', () => {
  const index = indexPython(`S = "__global__ void k() {} TORCH_LIBRARY(mine, m) {}"
load_inline("m", "", S, is_python_module=False)
# @bench other(1)
def other(x): return torch.ops.aten.relu(x)
# @bench step(1)
def step(x): return torch.ops.mine.go(x)`);
  expect(index.kernels.map((each) => casesOf(index, each)[0]?.launch?.text)).toEqual([
    'step(1)',
    'other(1)',
    'step(1)',
  ]);
});

const linesOf = (value: string, module: string) =>
  placesOf(value, { site: { file: '/m.py', line: 99 }, modules: { '/m.py': module } }).map(
    ({ line }) => line,
  );

test.each([
  [
    'with lines that PyTorch adds',
    '#include <cuda.h>\n\n__global__ void a() {\n}\n',
    'S = """\n__global__ void a() {\n}\n"""',
    [99, 1, 2, 3, 4],
  ],
  [
    'joined in another order',
    '__device__ int two() {\n}\n__global__ void one() {\n}',
    'A = """__global__ void one() {\n}"""\nB = """__device__ int two() {\n}"""',
    [3, 4, 1, 2],
  ],
  [
    'formatted',
    '__global__ void a() {\n  x[0] = 32 * 4;\n}',
    '\nS = f"""__global__ void a() {{\n  x[0] = {n} * {m};\n}}"""',
    [2, 3, 4],
  ],
  [
    'of one formatted line',
    '__global__ void a() { s[64] = 0; }',
    '\n\nS = "__global__ void a() { s[%d] = 0; }" % 64',
    [3],
  ],
  [
    'with an insertion of several lines',
    '__global__ void a() {\n  first();\n  second();\n  finish(x, y);\n}',
    'S = f"""__global__ void a() {{\n  {body}\n  finish(x, y);\n}}"""',
    [1, 2, 2, 3, 4],
  ],
  [
    'with escaped and continued lines',
    '#define A   1\nint b = 22222;\nint c = 33333;\nint d = 44444;',
    'S = """#define A \\\n  1\nint b = 22222;\\nint c = 33333;\nint d = 44444;"""',
    [1, 3, 3, 4],
  ],
  [
    'of which the file has an older twin',
    '__global__ void a() {\n  int i = index();\n  x[i] = 2;\n}',
    'A = """__global__ void a() {\n  int i = index();\n  x[i] = 1;\n}"""\nB = """__global__ void a() {\n  int i = index();\n  x[i] = 2;\n}"""',
    [5, 6, 7, 8],
  ],
  [
    'whose twin follows the string before it',
    '#define ROWS 32\n\n\n__global__ void a() {\n  x[0] = 2;\n}',
    `H = '''#define ROWS 32\n'''\nA = '''\n__global__ void a() {\n  x[0] = 1;\n}'''\nB = '''\n__global__ void a() {\n  x[0] = 2;\n}'''`,
    [1, 2, 3, 8, 9, 10],
  ],
  [
    'whose twin differs only after many lines',
    `__global__ void a() {\n${'step();\n'.repeat(300)}two(); }`,
    ['one', 'two']
      .map((end) => `S = '''__global__ void a() {\n${'step();\n'.repeat(300)}${end}(); }'''`)
      .join('\n'),
    Array.from({ length: 302 }, (_, i) => 303 + i),
  ],
  [
    'with replaced words',
    '#include <cuda.h>\n\n__global__ void a(float* x) {\n  int i = index();\n  float v = x[i];\n  x[i] = v * 32;\n}',
    `S = '''\n__global__ void a(TYPE* x) {\n  int i = index();\n  TYPE v = x[i];\n  x[i] = v * N;\n}'''.replace("TYPE", t)`,
    [99, 1, 2, 3, 4, 5, 6],
  ],
  [
    'of adjacent literals',
    '__global__ void a(int* x) {\n\tf();\n}\n',
    'S = (\n  "__global__ void a("\n  "int* x) {\\n"  # "note"\n  "\\tf();\\n"\n  "}\\n"\n)',
    [2, 4, 5, 5],
  ],
])('a string %s gets the lines of its file', (_, value, module, lines) => {
  expect(linesOf(value, module)).toEqual(lines);
});

test('no directive goes into a macro or a comment, and one follows each of those that a slice has', () => {
  const places = [10, 20, 30, 40, 41].map((line) => ({ file: '/m.py', line }));
  expect(
    withPlaces('#define A \\\n1\n/* a\nb */\nx;\n#line 1 "probe"\ny;\n#line 5 "/s.cu"\nz;', '/s.cu', places),
  ).toBe(
    '#line 10 "/m.py"\n#define A \\\n1\n#line 30 "/m.py"\n/* a\nb */\n#line 41 "/m.py"\nx;\n#line 1 "probe"\ny;\n#line 5 "/s.cu"\n#line 41 "/m.py"\nz;',
  );
});
