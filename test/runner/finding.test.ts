import { existsSync } from 'node:fs';
import { afterAll, describe, expect, test } from 'vitest';
import { fixture, warningKinds } from '../support/bench';
import { addFile, addKernel, IMPORTS, POINTER_TABLE, PYTEST, twoVectors } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

describe('by its script', () => {
  const script = (sum?: string) => `${addFile(['reference = x + y'], sum)}
print("said: before")
import launcher
${twoVectors(300)}
add(y, 2 * x)
print("said: after")
`;
  // As a compiled kernel leaves behind: a module whose file is no text.
  bench.write('launcher.py', `__file__ = ${JSON.stringify(bench.write('cache/stub.so', '\0\0\0'))}\n`);

  test("it runs until the first launch, and the kernel's parameters hide the script's names", async () => {
    const result = await bench.runPython(script());
    expect(result, result.message).toMatchObject({
      launch: { origin: 'captured', grid: [3, 1, 1] },
      call: { isLaunch: true, site: { line: 12 } },
      output: { verdict: 'match' },
    });
    expect(await bench.printed('said')).toEqual(['said: before']);
  });

  test('an edit to the kernel runs on the same arguments, without the script', async () => {
    const { launch, output } = await bench.runPython(script('a - b'), { set: ['meta.BLOCK=64'] });
    expect([launch?.grid, output.verdict]).toEqual([[5, 1, 1], 'mismatch']);
    expect(await bench.printed('said')).toEqual([]);
  });

  test('an edit to the script runs it again', async () => {
    const { launch } = await bench.runPython(script().replace('n = 300', 'n = 900'));
    expect(launch?.grid).toEqual([8, 1, 1]);
  });

  test('a table of pointers comes with what it points to', async () => {
    const { output, timing, message } = await bench.runPython(POINTER_TABLE);
    expect([output.verdict, timing?.restored], message).toEqual(['match', ['table[1]']]);
  });
});

describe('by a command', () => {
  const file = bench.write('library.py', addFile([]));
  bench.write('test_library.py', PYTEST);
  const command = { words: ['python', '-m', 'pytest', '-q'], folder: bench.folder, launch: 2 };

  test('a test gives the launch that is asked for, and is remembered', async () => {
    const captured = { launch: { origin: 'captured', grid: [6, 1, 1] }, call: { command: command.words } };
    const first = await bench.run(file, { command });
    expect(first, first.message + bench.log).toMatchObject(captured);
    expect(await bench.run(file)).toMatchObject(captured);
  });

  test('unsaved host code, which the command has not seen, is pointed out', async () => {
    const unsaved = { [file]: addFile([]).replace('BLOCK=128', 'BLOCK=256') };
    expect(warningKinds(await bench.run(file, { unsaved }))).toContain('capture-outdated');
  });

  test('a shell does not go on to its next step', async () => {
    const words = ['/bin/sh', '-c', 'python -c "import test_library as t; t.test_add()"; touch went-on'];
    const { status } = await bench.run(file, { command: { ...command, words } });
    expect([status, existsSync(`${bench.folder}/went-on`)]).toEqual(['ok', false]);
  });

  test('one that launches nothing says so, and leaves the earlier one', async () => {
    const { status, message } = await bench.run(file, {
      command: { ...command, words: ['false'], launch: 1 },
    });
    expect([status, message]).toEqual(['needs-launch', expect.stringContaining('The command failed before')]);
    expect((await bench.run(file)).launch?.grid).toEqual([6, 1, 1]);
  });
});

describe('by inference', () => {
  const infer = (text: string, set = ['n=8']) => bench.runPython(text, { set });

  test('the wrapper is called, and only the kernel is timed', async () => {
    const { launch, call, inference, message } = await infer(addFile(['reference = x + y']));
    expect([launch?.origin, call?.isLaunch, inference?.site?.line]).toEqual(['inferred', true, 12]);
    expect(message).toMatch(/The launch is inferred.*the output matches/);
  });

  test('the text of the guess, put above the kernel, is the same launch', async () => {
    const guessed = await infer(addFile([]));
    const written = await bench.runPython(
      addFile([]).replace('@triton', `${guessed.inference!.annotation}\n@triton`),
    );
    expect(written.launch).toEqual({ ...guessed.launch, origin: 'annotation' });
  });

  test('a backward kernel is reached through its forward pass', async () => {
    const { launch, inference } = await infer(
      `${IMPORTS}${addKernel()}
class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, dy):
        dx = torch.empty_like(dy)
        add_kernel[(triton.cdiv(dy.numel(), 4096),)](dy, dy, dx, dy.numel(), BLOCK=4096)
        return dx
`,
      ['n=8'],
    );
    expect([launch?.grid, inference?.annotation]).toEqual([[1, 1, 1], expect.stringContaining('.backward(')]);
  });

  test('without a wrapper, the mask of an elementwise kernel settles its launch', async () => {
    const { launch } = await infer(IMPORTS + addKernel(), ['n=3000']);
    expect([launch?.origin, launch?.grid]).toEqual(['inferred', [3, 1, 1]]);
  });

  test('a kernel that gathers is not guessed at, and gets a template', async () => {
    const { status, suggestion } = await infer(IMPORTS + addKernel().replace('y + i', 'y + 2 * i'), []);
    expect([status, suggestion]).toEqual(['needs-launch', expect.stringContaining('# @bench add_kernel[')]);
  });

  test('a compile error says that the guess may be its cause', async () => {
    const { problem, diagnostics } = await infer(addFile([], 'tl.umulhi(a, b)'));
    expect([problem?.remedy, diagnostics[0]?.line]).toEqual([expect.stringContaining('guessed types'), 8]);
  });
});

test('without a GPU, the script still gives the launch, which is compiled and not timed', async () => {
  const offline = standInBench({}, { PYTHONPATH: undefined, CUDA_VISIBLE_DEVICES: '' });
  const result = await offline.run(fixture('python/unmasked.py')).finally(() => offline.dispose());
  expect(result).toMatchObject({ status: 'not-timed', launch: { origin: 'captured' } });
  expect([result.timing, result.resources!.registers > 0]).toEqual([undefined, true]);
});
