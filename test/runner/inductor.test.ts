// Files that Inductor generated, and launches by its own launcher.
import { afterAll, describe, expect, test } from 'vitest';
import type { Result } from '../../extension/core/result/result';
import { parseSettings } from '../../extension/core/settings';
import { assemblyOf } from '../../extension/engine/tools/assembly';
import { copyOf, GATHER, lineWith, ROW_SUM, WRAPPER } from '../support/inductor';
import { IMPORTS } from '../support/python';
import { STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const bench = standInBench({ budgetSeconds: 0.2 });
afterAll(() => bench.dispose());

const argumentsOf = ({ launch }: Result) =>
  Object.fromEntries(launch?.arguments.map(({ name, value }) => [name, value]) ?? []);

describe('a wrapper module', () => {
  const run = (text: string, set: string[] = []) =>
    bench.runPython(text, { kernel: 'triton_per_fused_sum_1', set: ['meta.XBLOCK=32', ...set] });

  test('a kernel gets the arguments that the wrapper gives it', async () => {
    const result = await run(WRAPPER, ['reference=in_ptr0.sum(1)']);
    expect(result, result.message + bench.log).toMatchObject({
      launch: { origin: 'captured', grid: [2, 1, 1] },
      call: { site: { line: lineWith(WRAPPER, 'sum_1.run(') } },
      output: { verdict: 'match' },
    });
    expect(argumentsOf(result)).toMatchObject({ ks0: '16', xnumel: '48' });
  });

  test("an unsaved edit to a kernel's body is what runs", async () => {
    const { output, message } = await run(WRAPPER.replace('tl.sum(tmp0', 'tl.sum(2 * tmp0'), [
      'reference=2 * in_ptr0.sum(1)',
    ]);
    expect(output.verdict, message).toBe('match');
  });

  test("an error in a string is shown on the file's line", async () => {
    const text = WRAPPER.replace('tl.sum(tmp0', 'tl.sum(oops');
    const { problem, diagnostics } = await run(text);
    expect([problem?.kind, diagnostics[0]?.line]).toEqual(['compile', lineWith(text, 'oops')]);
  });

  test('the whole call can be annotated', async () => {
    const lines =
      '# @bench i, table = get_args()\n# @bench call([i, table])\n# @bench reference = table[i].sum(1)\n';
    const file = bench.write('whole.py', WRAPPER.replace('def call', `${lines}$&`));
    const { results } = await bench.sweep(file, { kernel: 'call', set: ['meta.XBLOCK=256'] });
    expect(
      results.map(({ output }) => output.verdict),
      results[0]?.message,
    ).toEqual(['match']);
  });
});

describe("a kernel's own file", () => {
  test('static sizes are exact, and indices are drawn within their bound', async () => {
    const { launch, inference, output, message } = await bench.runPython(GATHER, {
      set: ['reference=in_ptr1.view(100, 16)[in_ptr0].flatten()'],
    });
    expect([launch?.origin, output.verdict], message).toEqual(['inferred', 'match']);
    expect(inference?.annotation).toContain('in_ptr0 = torch.randint(100, (48,)');
    expect(inference?.assumptions.join(' ')).toContain('are exact');
  });

  test("it is compiled for Inductor's signature, and not for the values of its arguments", async () => {
    const loadsVectors = async (text: string) => {
      const { file, history } = await bench.runPython(text, {
        set: ['ks0=16', 'meta.XBLOCK=64'],
        fingerprint: text,
      });
      const code = await bench.engine.history.readCode(
        { file, kernel: 'triton_per_fused_sum_1', nth: 0 },
        history!.id!,
      );
      const settings = parseSettings(STAND_IN_SETTINGS);
      const { lines } = await assemblyOf(code, 'ptx', { settings, environment: process.env });
      return lines.some((line) => /ld\.global\.v\d/.test(line));
    };
    const promised = ROW_SUM.replace('(4,)', '(2,)');
    expect([await loadsVectors(ROW_SUM), await loadsVectors(promised)]).toEqual([false, true]);
  });

  test('a dynamic size comes from its hint, says so, and can be changed', async () => {
    const hinted = await bench.runPython(ROW_SUM, { set: ['meta.XBLOCK=64'] });
    expect(argumentsOf(hinted), hinted.message).toMatchObject({ xnumel: '64', ks0: '16' });
    expect(hinted.inference?.assumptions.join(' ')).toContain('`xnumel`, rounded up');
    const { output, message } = await bench.runPython(ROW_SUM, {
      set: ['xnumel=100', 'meta.XBLOCK=64', 'reference=in_ptr0.view(100, 16).sum(1)'],
    });
    expect(output.verdict, message).toBe('match');
  });
});

describe("a script's launches by Inductor's launcher", () => {
  const FILL = `def fill(out, bias, n, VALUE: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, i * VALUE if bias is None else 0, mask=i < n)
`;
  /** Inductor loads the generated code as it does its own. Its launcher fails for lack of a GPU, once it is seen. */
  const script = (generated: string, name: string, args: string) => `${IMPORTS}
# @bench reference = 7.0 * torch.arange(300, device="cuda")
@triton.autotune([triton.Config({"BLOCK": 128})], key=[])
@triton.jit
${FILL}
from torch._inductor.codecache import PyCodeCache
kernel = PyCodeCache.load(${JSON.stringify(generated.replace(/.*set_driver_to_gpu.*/, ''))}).${name}
wrapper = PyCodeCache.load("def call(kernel, *args):\\n    kernel.run(*args, stream=0)")
print("wrapper:", wrapper.__file__)
out = fill and torch.zeros(300, device="cuda")
try:
    wrapper.call(kernel, ${args})
except Exception:
    pass
`;
  const COPIED = script(copyOf(FILL), 'fill', 'out, -1, 300, 300');

  test("the copy of a user's kernel gives the launch, with the grid of the configuration that is tuned", async () => {
    const result = await bench.runPython(COPIED);
    expect(result, result.message + bench.log).toMatchObject({
      launch: { origin: 'captured', grid: [3, 1, 1] },
      call: { site: { line: lineWith(COPIED, 'wrapper.call(') }, configuration: { VALUE: 7, BLOCK: 128 } },
      output: { verdict: 'match' },
    });
  });

  test('a block size that the grid cannot follow is refused', async () => {
    const { timing, message } = await bench.runPython(COPIED, { set: ['meta.BLOCK=256'] });
    expect([timing, message]).toEqual([undefined, expect.stringContaining('cannot follow `meta.BLOCK`')]);
  });

  test('a script that launches only generated kernels says so, and names their file', async () => {
    const text = script(ROW_SUM, 'triton_per_fused_sum_1', 'out, out, 16, 4, 16');
    const { message } = await bench.runPython(text, { origin: 'captured' });
    const [printed = ''] = await bench.printed('wrapper: ');
    expect(message).toContain(
      `only kernels that \`torch.compile\` generated, which can be benchmarked in ${printed.slice('wrapper: '.length)}.`,
    );
  });
});
