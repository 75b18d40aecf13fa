import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { ADD_WRAPPER, addFile, addKernel, annotation, IMPORTS, twoVectors } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const CHECKED = [twoVectors(256), 'add(x, y)', 'reference = x + y'];
const lineOf = (text: string, part: string) => text.split('\n').findIndex((line) => line.includes(part)) + 1;

test('a kernel is timed with its shape, configuration, registers and bytes', async () => {
  const result = await bench.runPython(addFile(CHECKED));
  expect(result, result.message + bench.log).toMatchObject({
    status: 'ok',
    launch: { origin: 'annotation', grid: [2, 1, 1], block: [128, 1, 1] },
    call: { configuration: { BLOCK: 128, num_warps: 4 } },
    output: { verdict: 'match' },
    roofline: { work: { bytes: 12 * 256 } },
  });
  expect(result.timing!.medianUs).toBeCloseTo(20, 0);
  expect(result.resources!.registers).toBeGreaterThan(0);
});

test('an unsaved edit is what runs, in the same process', async () => {
  const file = bench.write('saved.py', `import os\nPID = os.getpid()\n${addFile(['pid = PID', ...CHECKED])}`);
  const saved = await bench.run(file);
  const edited = await bench.run(file, {
    unsaved: { [file]: readFileSync(file, 'utf8').replace('a + b', 'a - b') },
  });
  expect([saved.output.verdict, edited.output.verdict]).toEqual(['match', 'mismatch']);
  expect(edited.variables.pid).toBe(saved.variables.pid! as number);
  expect(saved.variables.pid).toBeGreaterThan(0);
});

test('only the statements that the launch needs are run, and a print reaches the log', async () => {
  const text = `import absent_plotting_library
SIZES = []
SIZES.append(384)
def size():
    print("said: size")
    return SIZES[0]
${addFile([twoVectors('size()'), 'add(x, y)'])}
print("said: script")
absent_plotting_library.show(add(torch.rand(8), torch.rand(8)))
`;
  const { launch, message } = await bench.runPython(text);
  expect(launch?.grid, message).toEqual([3, 1, 1]);
  expect(await bench.printed('said')).toEqual(['said: size']);
});

test('a package loads by its relative imports, with the unsaved text of its other files', async () => {
  bench.write('src/package/__init__.py', 'from .ops.adding import add\n');
  bench.write('src/package/ops/__init__.py', '');
  const sizes = bench.write('src/package/sizes.py', 'N = 128\n');
  const file = bench.write(
    'src/package/ops/adding.py',
    `from ..sizes import N\n${addFile([twoVectors('N'), 'add(x, y)'])}`,
  );
  const blocks = async (unsaved = {}) => (await bench.run(file, { unsaved })).launch?.grid?.[0];
  expect([await blocks(), await blocks({ [sizes]: 'N = 640\n' }), await blocks()]).toEqual([1, 5, 1]);
  bench.write(sizes, 'N = 256\n');
  expect(await blocks()).toBe(2);
});

test("one file's settings do not reach the next", async () => {
  const text = `${IMPORTS}${annotation('x = torch.ones(4, device="cuda")', 'f(x)')}def f(x):\n    return x + 1\n`;
  const typeIn = async (code: string) => (await bench.runPython(code)).launch?.arguments[0]?.type;
  expect(await typeIn(`${text}torch.set_default_dtype(torch.float64)\n`)).toBe('torch.float64');
  expect(await typeIn(text)).toBe('torch.float32');
});

const reading = (code: string, ...lines: string[]) =>
  `${IMPORTS}${code}\n${annotation('x = torch.ones(4, device="cuda")', ...lines, 'f(x)')}def f(x):\n    return x + 1\n`;
const MODEL = 'model = torch.nn.Linear(4, 4)\n';

test.each([
  ['def setup():\n    torch.set_default_dtype(torch.float64)\nsetup()', 'x.dtype == torch.float64'],
  [`${MODEL}for p in model.parameters():\n    p.requires_grad_(False)`, 'not model.bias.requires_grad'],
  [`${MODEL}def init(m):\n    torch.nn.init.ones_(m.bias)\ninit(model)`, 'model.bias.tolist() == [1] * 4'],
  [
    'def main():\n    torch.set_default_dtype(torch.float64)\n    f(1 / 0)\nmain()',
    'x.dtype == torch.float32',
  ],
])('set-up is told from work in %j', async (code, claim) => {
  const { variables, message } = await bench.runPython(reading(code, `holds = ${claim}`));
  expect(variables.holds, message).toBe(true);
});

test("what one case does to the module's objects does not reach the next", async () => {
  const cases = { half: '_ = model.half()', eval: 'model.training = False', plain: '_ = 0' };
  const lines = Object.entries(cases).map(
    ([name, change]) =>
      `# @bench[${name}] ${change}; size = model.bias.element_size(); mode = model.training`,
  );
  const text = reading(MODEL + lines.join('\n'));
  const seen = [];
  for (const nth of [0, 1, 2]) seen.push((await bench.runPython(text, { nth })).variables);
  expect(seen).toEqual([
    { size: 2, mode: true },
    { size: 4, mode: false },
    { size: 4, mode: true },
  ]);
});

test("deleting an assignment to another module's attribute undoes it", async () => {
  bench.write('options.py', 'FAST = False\n');
  const fastWith = async (code: string) =>
    (await bench.runPython(reading(`import options\n${code}`, 'fast = options.FAST'))).variables.fast;
  expect([await fastWith('options.FAST = True'), await fastWith('')]).toEqual([true, false]);
});

test.each([
  ['CRLF and a byte order mark', (text: string) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
  ['tabs', (text: string) => text.replaceAll('    ', '\t')],
  ['Latin-1', (text: string) => Buffer.from(`# -*- coding: latin-1 -*-\n# Größe\n${text}`, 'latin1')],
  ['UTF-16', (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le')],
])('a file saved with %s gives the same result', async (_, save) => {
  const { output, message } = await bench.run(
    bench.write('my kernels/v1.2-final.py', save(addFile(CHECKED))),
  );
  expect(output.verdict, message).toBe('match');
});

describe('an error becomes a diagnostic at its line', () => {
  const file = addFile(CHECKED);
  test.each([
    [
      'in a wrapper',
      file.replace('    return out', '    return 1 / 0'),
      '1 / 0',
      'python',
      'ZeroDivisionError',
    ],
    ['in a kernel', addFile(CHECKED, 'a + oops'), 'oops', 'compiler', 'NameError: oops is not defined.'],
    ['of syntax', `${file}def broken(:\n`, 'broken', 'compiler', 'SyntaxError'],
    ['in the set-up', addFile([twoVectors(8), 'z = oops', 'add(x, y)']), 'oops', 'python', 'NameError'],
    ['in the annotation', addFile(['n = 1 +', 'add(n, n)']), '1 +', 'annotation', 'cannot be read'],
  ])('%s', async (_, text, part, source, said) => {
    const { status, diagnostics } = await bench.runPython(text);
    expect([status, diagnostics]).toMatchObject([
      'failed',
      [
        {
          file: join(bench.folder, 'kernel.py'),
          line: lineOf(text, part),
          source,
          message: expect.stringContaining(said),
        },
      ],
    ]);
  });
});

test('a reference that fails leaves the time, and the output unchecked', async () => {
  const result = await bench.runPython(addFile([twoVectors(8), 'add(x, y)', 'reference = x.oops']));
  expect(result).toMatchObject({
    status: 'ok',
    output: { verdict: 'unchecked' },
    reference: { problem: { cause: expect.stringContaining('oops') } },
  });
});

test('a collective is refused by name', async () => {
  const { message, timing } = await bench.runPython(
    `${IMPORTS}${annotation(twoVectors(8), 'f(x)')}def f(x):\n    torch.distributed.all_reduce(x)\n`,
  );
  expect([message, timing]).toEqual([
    expect.stringContaining('`torch.distributed.all_reduce` needs several ranks'),
    undefined,
  ]);
});

test('an input that the call changes is the same for every sample', async () => {
  const text = `${IMPORTS}${annotation('x = torch.zeros(4, device="cuda")', 'f(x)')}def f(x):
    x += 1
    print("saw", int(x.tolist()[0]))
`;
  const { timing } = await bench.runPython(text);
  expect([timing?.restored, await bench.printed('saw')]).toEqual([['x'], ['saw 1']]);
});

test('code that ends its process is a failure, and the next run starts another', async () => {
  const text = `import os\n${IMPORTS}${annotation(twoVectors(8), 'f(x)')}def f(x):\n    os._exit(7)\n`;
  expect((await bench.runPython(text)).problem?.kind).toBe('crash');
  const again = await bench.runPython(IMPORTS + annotation(...CHECKED) + addKernel() + ADD_WRAPPER);
  expect(again.output.verdict).toBe('match');
});

test('an interpreter that is not there is named', async () => {
  const { status, message } = await bench.runPython(addFile(CHECKED), {
    settings: { pythonPath: '/no/such/python' },
  });
  expect([status, message]).toEqual(['not-timed', expect.stringContaining('/no/such/python')]);
});

test('the time is shown before the garbage is collected, and the run ends after it', async () => {
  const freed = join(bench.folder, 'freed');
  const text = `${addFile(['cycle = Slow()', twoVectors(256), 'add_kernel[(2,)](x, y, y, n, BLOCK=128)'])}
import time
class Slow:
    def __init__(self):
        self.me = self
    def __del__(self):
        time.sleep(0.5)
        open(${JSON.stringify(freed)}, "w").close()
`;
  const seen: boolean[] = [];
  await bench.runPython(text, { onUpdate: ({ timing }) => timing && seen.push(existsSync(freed)) });
  expect([seen[0], seen.at(-1)]).toEqual([false, true]);
});

test.each(['torch.empty_like(x), 200', 'out=torch.empty_like(x), n=200'])(
  'what a launch leaves of `%s` is seen to be unwritten',
  async (rest) => {
    const { warnings } = await bench.runPython(
      addFile([twoVectors(256), `add_kernel[(2,)](x, y, ${rest}, BLOCK=128)`]),
    );
    expect(warnings.find(({ kind }) => kind === 'partly-written')?.message).toContain('56 values');
  },
);
