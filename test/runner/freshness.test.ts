// A Python result follows the files and the environment that its code has used.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { hasChanged, MAX_DEPENDENCIES } from '../../extension/engine/store/dependencies';
import { runCli } from '../support/cli';
import { addFile, twoVectors } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const HEAD = 'import ctypes, glob, json, os\nHERE = os.path.dirname(__file__)\n';
const script = (name: string, size: string) =>
  bench.write(
    `${name}/k.py`,
    `${HEAD}${addFile([])}\nprint("said: running")\n${twoVectors(size)}\nadd(x, y)\n`,
  );
const annotated = (name: string, size: string, top = '') =>
  bench.write(`${name}/k.py`, HEAD + top + addFile([twoVectors(size), 'add(x, y)']));

const launched = (name: string, x: string) =>
  bench.write(
    `${name}/k.py`,
    HEAD +
      addFile([
        `add_kernel[(1,)](${x}, torch.ones(3, device="cuda"), torch.zeros(3, device="cuda"), 3, BLOCK=4)`,
      ]),
  );

async function blocksOf(file: string) {
  const { launch, message } = await bench.run(file);
  return launch?.grid[0] ?? message;
}
const checks = () =>
  readFileSync(join(bench.folder, 'home/sanitizer-runs.txt'), 'utf8').trim().split('\n').length;

test("a script's launch lasts until the file that it read changes, which makes its result stale", async () => {
  const file = script('config', 'json.load(open(f"{HERE}/config.json"))["n"]');
  bench.write('config/config.json', '{"n": 300}');
  expect(await blocksOf(file)).toBe(3);
  bench.write('config/unrelated.json', '{}');
  const { dependencies = [] } = await bench.run(file);
  expect([await bench.printed('said'), dependencies.some((each) => hasChanged(each))]).toEqual([[], false]);
  bench.write('config/config.json', '{"n": 900}');
  expect([dependencies.some((each) => hasChanged(each)), await blocksOf(file)]).toEqual([true, 8]);
});

test('a module that is imported by a computed name makes its result stale too', async () => {
  const file = annotated('computed', 'importlib.import_module("si" + "zes").N', 'import importlib\n');
  bench.write('computed/sizes.py', 'N = 300\n');
  const { dependencies = [] } = await bench.run(file);
  expect(dependencies.some((each) => hasChanged(each))).toBe(false);
  bench.write('computed/sizes.py', 'N = 900\n');
  expect([dependencies.some((each) => hasChanged(each)), await blocksOf(file)]).toEqual([true, 8]);
});

test("a script's launch follows a file that it only asked about, and a folder that it listed", async () => {
  const file = script(
    'lookups',
    '128 * (1 + os.path.exists(f"{HERE}/large") + 2 * len(glob.glob(f"{HERE}/data/*")))',
  );
  bench.write('lookups/data/a', '');
  expect(await blocksOf(file)).toBe(3);
  bench.write('lookups/large', '');
  expect(await blocksOf(file)).toBe(4);
  bench.write('lookups/data/b', '');
  expect(await blocksOf(file)).toBe(6);
});

test('a result that read too many files to follow is never current, and its launch follows them all', async () => {
  const count = MAX_DEPENDENCIES + 5;
  for (let i = 0; i < count; i++) bench.write(`many/${i}.txt`, i === 0 ? '300' : '0');
  const file = script('many', `sum(int(open(f"{HERE}/{i}.txt").read()) for i in range(${count}))`);
  const { dependencies = [] } = await bench.run(file);
  bench.write(`many/${count - 1}.txt`, '600');
  expect(dependencies).toHaveLength(MAX_DEPENDENCIES + 1);
  expect([dependencies.some((each) => hasChanged(each)), await blocksOf(file)]).toEqual([true, 8]);
});

test('a script that failed for want of a file is run again once that is there', async () => {
  const file = script('missing', 'int(open(f"{HERE}/size").read())');
  expect((await bench.run(file, { origin: 'captured' })).message).toContain('FileNotFoundError');
  bench.write('missing/size', '300');
  expect((await bench.run(file, { origin: 'captured' })).launch?.grid[0]).toBe(3);
});

test('a script follows the variables that it read, and no others', () => {
  const file = script('variable', 'int(os.environ.get("ELEMENTS", 300))');
  const run = (environment: NodeJS.ProcessEnv) => {
    const { json, stderr } = runCli(bench, ['run', file, '--no-memcheck', '--json'], { environment });
    return [json.results[0].launch.grid[0], stderr.includes('said: running')];
  };
  expect([run({}), run({ OTHER: '1' }), run({ ELEMENTS: '900' })]).toEqual([
    [3, true],
    [3, false],
    [8, true],
  ]);
});

test('a module that the warm runner has loaded is loaded again when its data changes', async () => {
  bench.write('warm/sizes.py', `${HEAD}N = int(open(f"{HERE}/size").read())\n`);
  const file = annotated('warm', 'sizes.N', 'import sizes\n');
  for (const [size, blocks] of [
    [300, 3],
    [900, 8],
  ]) {
    bench.write('warm/size', String(size));
    expect(await blocksOf(file)).toBe(blocks);
  }
});

test('so is a native library that has been rebuilt', async () => {
  const file = annotated('rebuilt', 'ctypes.CDLL(f"{HERE}/size.so").size()');
  for (const [size, blocks] of [
    [300, 3],
    [900, 8],
  ]) {
    const library = join(bench.folder, 'rebuilt/size.so');
    rmSync(library, { force: true });
    execFileSync('gcc', ['-shared', '-fPIC', '-xc', '-o', library, '-'], {
      input: `int size() { return ${size}; }`,
    });
    expect(await blocksOf(file)).toBe(blocks);
  }
});

test('memcheck runs anew when the environment gives a tensor another size, on the same grid', () => {
  const file = launched('checked', 'torch.zeros(int(os.environ["ELEMENTS"]), device="cuda")');
  const checksAfter = (ELEMENTS: string) => {
    expect(runCli(bench, ['run', file], { environment: { ELEMENTS } }).status).toBe(0);
    return checks();
  };
  expect([checksAfter('64'), checksAfter('64'), checksAfter('60')]).toEqual([1, 1, 2]);
});

test('and when a data file gives it other contents', async () => {
  const file = launched('contents', 'torch.tensor(json.load(open(f"{HERE}/x.json")), device="cuda")');
  const checksAfter = async (values?: number[]) => {
    if (values) bench.write('contents/x.json', JSON.stringify(values));
    expect((await bench.run(file, { settings: { memcheck: true } })).memcheck.verdict).toBe('clean');
    return checks();
  };
  const first = await checksAfter([1, 2, 3]);
  expect([await checksAfter(), await checksAfter([1, 2, 4])]).toEqual([first, first + 1]);
});

test.each([
  ['copies the environment', 'os.environ.copy().get("ELEMENTS", 300)'],
  ['asks a shell', 'os.popen("echo ${ELEMENTS:-300}").read()'],
])('a script that %s follows every variable', (name, size) => {
  const file = script(name.split(' ')[0]!, `int(${size})`);
  const blocksWith = (environment: NodeJS.ProcessEnv) =>
    runCli(bench, ['run', file, '--no-memcheck', '--json'], { environment }).json.results[0].launch.grid[0];
  expect([blocksWith({}), blocksWith({ ELEMENTS: '900' })]).toEqual([3, 8]);
});

test.each([
  ['beside it', 'beside/size.so'],
  ["in PyTorch's cache of extensions", 'extensions/size/size.so'],
])('so does a script with a native library of its own %s', (_, path) => {
  const library = bench.write(path, '');
  execFileSync('gcc', ['-shared', '-fPIC', '-xc', '-o', library, '-'], {
    input: '#include <stdlib.h>\nint size() { return getenv("LARGE") ? 900 : 300; }',
  });
  const file = script('beside', `ctypes.CDLL("${library}").size()`);
  const TORCH_EXTENSIONS_DIR = join(bench.folder, 'extensions');
  const blocksWith = (variables: NodeJS.ProcessEnv) =>
    runCli(bench, ['run', file, '--no-memcheck', '--json'], {
      environment: { TORCH_EXTENSIONS_DIR, ...variables },
    }).json.results[0].launch.grid[0];
  expect([blocksWith({}), blocksWith({ LARGE: '1' })]).toEqual([3, 8]);
});
