import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import { FORMS } from '../../extension/core/assembly/listing';
import { parseSettings } from '../../extension/core/settings';
import { readSource } from '../../extension/engine';
import { assemblyOf } from '../../extension/engine/tools/assembly';
import type { BenchOptions } from '../support/bench';
import { commitAll } from '../support/git';
import { addFile, annotation, IMPORTS, IS_OLDER_PYTHON, twoVectors } from '../support/python';
import { STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const bench = standInBench({ budgetSeconds: 0.2 });
const folder = join(bench.folder, 'repository');
const file = join(folder, 'add.py');
afterAll(() => bench.dispose());
beforeEach(() => {
  for (const path of [folder, bench.engine.history.folder]) rmSync(path, { recursive: true, force: true });
});

const LAUNCH = [twoVectors(128), 'add_kernel[(1,)](x, y, torch.empty_like(x), n, BLOCK=128)'];
const save = (text: string, options: BenchOptions = {}) =>
  bench.run(bench.write(file, text), { fingerprint: 'f', baseline: { kind: 'latest' }, ...options });

/** Its kernel takes its sum from a module, which takes it from another. */
function withHelper(sum: string): string {
  bench.write(join(folder, 'inner.py'), `${IMPORTS}@triton.jit\ndef combine(a, b):\n    return ${sum}\n`);
  bench.write(join(folder, 'outer.py'), 'from inner import combine\n');
  return `from outer import combine\n${addFile(LAUNCH, 'combine(a, b)')}`;
}

test('an earlier run is run again with the modules that it had, and the next run has the new ones', async () => {
  const fingerprint = () => {
    const source = readSource(file);
    return source.fingerprinter(parseSettings({}), folder)(source.kernels[0]!);
  };
  await save(withHelper('a + b'));
  const before = fingerprint();
  const { baseline, history } = await save(withHelper('a * b'));
  expect(fingerprint()).not.toBe(before);
  expect(baseline).toMatchObject({
    output: { verdict: 'mismatch' },
    times: { isAlternated: true },
    notes: [],
  });
  expect(baseline!.diff).toContain('-    return a + b');

  const code = await bench.engine.history.readCode({ file, kernel: 'add_kernel', nth: 0 }, history!.id!);
  for (const form of FORMS) {
    const { lines, places } = await assemblyOf(code, form, {
      settings: parseSettings(STAND_IN_SETTINGS),
      environment: process.env,
    });
    const [written, inlinedAt] = places[lines.findIndex((line) => /mul(\.rn)?\.f32|FMUL/.test(line))]!;
    expect(written).toEqual({ file: join(folder, 'inner.py'), line: 6 });
    // The PTX of Triton 3.1 and 3.3 does not say where a function was inlined.
    if (form === 'ptx' && !IS_OLDER_PYTHON) expect(inlinedAt).toEqual({ file, line: 11 });
  }
  expect(
    (await save(withHelper('a * b').replace('@triton', '# @bench reference = x * y\n@triton'))).output
      .verdict,
  ).toBe('match');
});

test('a call whose code cannot be vouched for is compared with its stored samples, and says so', async () => {
  const text = (n: number) =>
    `import torch\n${annotation(twoVectors(n), 'plus(x, y)')}def plus(x, y):\n    return x + y\n`;
  await save(text(128));
  expect((await save(text(128))).baseline).toMatchObject({
    ratio: expect.closeTo(1, 2),
    times: { isAlternated: false },
    notes: [expect.stringContaining('its own run')],
  });
  expect((await save(text(256))).baseline!.problem!.cause).toBe('The two differ in arguments.');
});

test('a revision that launched twice is slower than one launch', async () => {
  const text = addFile([twoVectors(128), 'add(x, y)']);
  bench.write(file, text.replace(/ {4}add_kernel\[.*\n/, '$&$&'));
  commitAll(folder);
  const { baseline } = await save(text, { baseline: { kind: 'revision', revision: 'HEAD' } });
  expect(baseline).toMatchObject({
    verdict: 'faster',
    ratio: expect.closeTo(20 / 43, 2),
    times: { isAlternated: true },
  });
});

describe("a revision is partly today's", () => {
  const call = (top: string) =>
    `import ctypes, os, torch\nHERE = os.path.dirname(__file__)\n${annotation(twoVectors(128), 'plus(x, y)')}def plus(x, y):\n    return x + y * ${top}\n`;
  const gapAfter = async (text: string, changed: string) => {
    bench.write(join(folder, changed), '22');
    const { baseline } = await save(text, { baseline: { kind: 'revision', revision: 'HEAD' } });
    return baseline!.isPartial ? baseline!.doubts!.join() : baseline!.problem;
  };
  const commit = (text: string) => {
    for (const name of ['README.md', 'scale.cu', 'scale.json']) bench.write(join(folder, name), '1');
    bench.write(join(folder, '.gitignore'), '*.so');
    bench.write(file, text);
    commitAll(folder);
  };

  test('once a file that the call reads has changed, whatever C++ has', async () => {
    const text = call('int(open(f"{HERE}/scale.json").read())');
    commit(text);
    expect(await gapAfter(text, 'scale.cu')).toBeUndefined();
    expect(await gapAfter(text, 'scale.json')).toBe('scale.json has changed, and both read it as it is now');
  });

  test('once the sources of an extension that it has loaded have changed', async () => {
    const text = call('ctypes.CDLL(f"{HERE}/scale.so").scale()');
    commit(text);
    execFileSync('gcc', ['-shared', '-fPIC', '-xc', '-o', join(folder, 'scale.so'), '-'], {
      input: 'int scale() { return 2; }',
    });
    expect(await gapAfter(text, 'README.md')).toBeUndefined();
    // Another file's run makes the warm runner forget what it has read.
    await bench.runPython(call('1'));
    expect(await gapAfter(text, 'scale.cu')).toBe(
      'scale.cu has changed, and both ran scale.so as it is built now',
    );
  });
});

test("a module of the workspace's folder is kept with the run, and is found after it has left the disk", async () => {
  const using = (module: string) =>
    `from util.${module} import LIMIT\n${addFile([twoVectors(128), 'add(x, y)'])}`
      .replace('x.numel(), BLOCK', 'LIMIT, BLOCK')
      .replace('    out =', '    print("limit", LIMIT)\n    out =');
  const old = bench.write('util/small.py', 'LIMIT = 16\n');
  await save(using('small'));
  rmSync(old);
  bench.write('util/large.py', 'LIMIT = 128\n');
  expect((await save(using('large'))).baseline!.times!.isAlternated).toBe(true);
  expect(await bench.printed('limit')).toEqual(['limit 128', 'limit 16']);
});

test('a tensor that is made another way puts the verdict in doubt, and another scalar gives none', async () => {
  const text = addFile(['m = 128', ...LAUNCH]).replace('n, BLOCK=128', 'm, BLOCK=128');
  await save(text);
  commitAll(folder);
  expect((await save(text.replace('x = torch.rand', 'x = torch.zeros'))).message).toContain(
    'in doubt: `x` is made another way',
  );
  const { baseline } = await save(text.replace('m = 128', 'm = 16'), {
    baseline: { kind: 'revision', revision: 'HEAD' },
  });
  expect(baseline!.problem!.cause).toBe('The two differ in arguments.');
});

describe("the output against the baseline's", () => {
  const after = async (older: string, newer: string) => {
    await save(older);
    return save(newer);
  };

  test('a rewritten sum matches, and one wrong element is placed in the headline', async () => {
    const { baseline } = await after(addFile(LAUNCH), addFile(LAUNCH, 'b + a'));
    expect(baseline).toMatchObject({ output: { verdict: 'match', compared: [{ count: 128 }] }, notes: [] });
    const wrong = await save(addFile(LAUNCH, 'tl.where(i == 77, -1.0, a + b)'));
    expect(wrong.baseline!.output).toMatchObject({
      verdict: 'mismatch',
      compared: [{ mismatchCount: 1, first: { index: 77, actual: '-1' } }],
    });
    expect([wrong.output.verdict, wrong.message]).toEqual([
      'unchecked',
      expect.stringMatching(/output differs/),
    ]);
  });

  test('another launch on the same inputs is still compared', async () => {
    const lines = [twoVectors(128), 'add(x, y)'];
    const { baseline } = await after(addFile(lines), addFile(['unused = 1', ...lines], 'a - b'));
    expect(baseline!.output!.verdict).toBe('mismatch');
  });

  test.each([
    ['inputs hold other values', 'x = torch.rand', 'x = 2 * torch.rand'],
    [
      'A rerun of the baseline',
      '    return out',
      '    return out * torch.tensor([random.SystemRandom().random() for _ in range(128)], device="cuda")',
    ],
  ])('no difference is claimed when it says "%s"', async (note, from, to) => {
    const text = `import random\n${addFile(note.includes('rerun') ? [twoVectors(128), 'add(x, y)'] : LAUNCH)}`;
    const changed = text.replace(from, to);
    const { baseline } = await after(note.includes('rerun') ? changed : text, changed);
    expect([baseline!.output, baseline!.notes]).toEqual([undefined, [expect.stringContaining(note)]]);
  });
});

test("a revision whose launch would come from today's files is refused", async () => {
  const text = `${addFile([])}add(torch.rand(256, device="cuda"), torch.rand(256, device="cuda"))\n`;
  bench.write(file, text);
  commitAll(folder);
  const command = { words: [STAND_IN_SETTINGS.pythonPath, file], folder, launch: 1 };
  const { baseline } = await save(text.replace('BLOCK=128', 'BLOCK=256'), {
    command,
    baseline: { kind: 'revision', revision: 'HEAD' },
  });
  expect(baseline!.problem!.cause).toContain('comes from a command');
});
