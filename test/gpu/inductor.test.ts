// What the installed PyTorch really generates and launches. The tests build on each other, in order.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { diagnosticsOf, type Result } from '../../extension/core/result/result';
import { Bench, warningKinds, type BenchOptions } from '../support/bench';
import { lineWith } from '../support/inductor';
import { IMPORTS } from '../support/python';

const caches = new Bench();
const bench = new Bench({ memcheck: false }, { TORCHINDUCTOR_CACHE_DIR: join(caches.folder, 'inductor') });
afterAll(() => Promise.all([bench.dispose(), caches.dispose()]));

const SCRIPT = `${IMPORTS}import gc, json

# @bench reference = x * 2.5
@triton.autotune([triton.Config({"BLOCK": 256}, num_warps=2), triton.Config({"BLOCK": 1024})], key=["n"])
@triton.jit
def scale(x, bias, HAS_BIAS: tl.constexpr, out, n, stride, factor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    y = tl.load(x + i * stride, mask=i < n) * factor
    if HAS_BIAS:
        y += tl.load(bias + i, mask=i < n)
    tl.store(out + i, y, mask=i < n)

@triton.jit
def unused(x):
    tl.store(x, 0.0)

@torch.compile
def model(x, table, rows):
    y = torch.softmax(x, -1)
    out, n = torch.empty_like(y), y.numel()
    scale[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](y, None, False, out, n, 1, 2.5)
    return out, table[rows] + 1

x, table = torch.randn(3000, 512, device="cuda"), torch.randn(1000, 256, device="cuda")
model(x, table, torch.randint(1000, (5000,), device="cuda"))
print(unused.__name__)
for each in gc.get_objects():
    if type(each).__name__ == "CachingAutotuner" and len(each.launchers) == 1:
        config, registers = each.launchers[0].config, each.launchers[0].n_regs
        facts = {"configuration": {**config.kwargs, "num_warps": config.num_warps}, "registers": registers}
        print("ran:", json.dumps({"name": each.fn.__name__, "file": each.filename, **facts}))
`;
const script = bench.write('model.py', SCRIPT);

/** A kernel as Inductor itself ran it. */
interface Ran {
  name: string;
  file: string;
  configuration: Record<string, number>;
  registers: number;
}
let ran: Ran[] = [];
let wrapper = '';
let captured: Result | undefined;

const softmax = () => ran.find(({ name }) => name.includes('softmax'))!;
const gather = () => ran.find(({ name }) => name.includes('index'))!;
const textOf = (file: string) => readFileSync(file, 'utf8');
const valuesOf = ({ launch }: Result) => launch?.arguments.map(({ value }) => value);

async function run(file: string, options: BenchOptions) {
  const started = Date.now();
  const result = await bench.run(file, options);
  const { message, launch, call, inference, resources, warnings, diagnostics } = result;
  console.log(`${Date.now() - started} ms: ${message}`);
  const facts = {
    launch,
    configuration: call?.configuration,
    resources,
    inference,
    warnings,
    diagnostics,
    ran,
  };
  return { ...result, why: `${message}\n${JSON.stringify(facts)}\n${bench.log.slice(-6000)}` };
}

test('a script that does not reach the kernel names what it launched, and the generated file', async () => {
  const { message, why } = await run(script, { kernel: 'unused', origin: 'captured' });
  ran = (await bench.printed('ran: ')).map((line) => JSON.parse(line.slice('ran: '.length)) as Ran);
  wrapper = /benchmarked in (\S+\.py)/.exec(message)?.[1] ?? '';
  expect(message, why).toContain(
    'It launched `scale`. It also launched kernels that `torch.compile` generated',
  );
  console.log(textOf(wrapper).replaceAll(/^#.*\n/gm, ''));
  expect(textOf(wrapper), why).toContain(`${softmax().name} = async_compile.triton(`);
});

test("a user's kernel is captured from code that comes out of Inductor's cache", async () => {
  const result = await run(script, { kernel: 'scale' });
  expect(result, result.why).toMatchObject({
    status: 'ok',
    launch: { origin: 'captured', grid: [(3000 * 512) / Number(result.call?.configuration?.BLOCK), 1, 1] },
    call: { site: { file: script } },
    output: { verdict: 'match' },
  });
});

test("a wrapper's kernel has its real shapes, and Inductor's configuration and registers", async () => {
  const { name, configuration, registers } = softmax();
  const result = (captured = await run(wrapper, { kernel: name }));
  expect(result, result.why).toMatchObject({
    status: 'ok',
    launch: { origin: 'captured' },
    call: { configuration },
    resources: { registers },
  });
  expect(valuesOf(result), result.why).toEqual(expect.arrayContaining(['3000', '512']));
});

test('an unsaved edit to its body is timed, and compared with the generated code', async () => {
  const edited = textOf(wrapper).replaceAll(/(tl\.store\(\w*out_ptr\d+ \+ \(.*\),) (tmp\d+)/g, '$1 3 * $2');
  const { output, status, why } = await run(wrapper, {
    kernel: softmax().name,
    unsaved: { [wrapper]: edited },
  });
  expect([status, output.verdict], why).toEqual(['ok', 'mismatch']);
});

test("a kernel's own file takes as long as the kernel in the wrapper", async () => {
  const { launch, timing, why } = await run(softmax().file, {});
  expect([launch?.origin, launch?.grid], why).toEqual(['inferred', captured?.launch?.grid]);
  expect(Math.abs(timing!.medianUs / captured!.timing!.medianUs - 1), why).toBeLessThan(0.15);
});

test("a gather's own file has valid random indices", async () => {
  const { output, why } = await run(gather().file, {
    set: ['reference=(in_ptr1.view(1000, 256)[in_ptr0] + 1).flatten()'],
  });
  expect(output.verdict, why).toBe('match');
});

test("a wrapper's made-up indices are pointed out, and an overrun is found at its line", async () => {
  const text = textOf(wrapper);
  const store = text.indexOf('tl.store(out_ptr0 + (', text.indexOf(`def ${gather().name}(`));
  const edited = text.slice(0, store) + text.slice(store).replace('out_ptr0 + (', 'out_ptr0 + (1 + ');
  const result = await run(wrapper, {
    kernel: gather().name,
    unsaved: { [wrapper]: edited },
    settings: { memcheck: true },
  });
  expect.soft(warningKinds(result), result.why).toContain('constant-input');
  expect.soft(result.memcheck.verdict, result.why).toBe('errors');
  expect(diagnosticsOf(result), result.why).toContainEqual(
    expect.objectContaining({ file: wrapper, line: lineWith(edited, 'out_ptr0 + (1 + ') }),
  );
});
