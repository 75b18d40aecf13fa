// One pass through each part of the runner that depends on the version of PyTorch or Triton.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { addFile, addKernel, annotation, IMPORTS, twoVectors, WITH_METADATA } from '../support/python';
import { standInBench } from '../support/standIn';

const CONFIGS = '[triton.Config({"BLOCK": b}, num_warps=w) for b in (64, 128) for w in (2, 4)]';
const tuned = (text: string, options = '') =>
  text
    .replace('@triton.jit', `@triton.autotune(${CONFIGS}, key=["n"]${options})\n@triton.jit`)
    .replace(', BLOCK=128', '');

describe('with a GPU', () => {
  const bench = standInBench();
  afterAll(() => bench.dispose());
  const CHECKED = [twoVectors(256), 'add(x, y)', 'reference = x + y'];

  // This comes first, since the runner keeps what later tests import.
  test('a call that compiles nothing does not wait for Dynamo to be imported', async () => {
    const lines = ['x = torch.ones(8, device="cuda")', 'f(x)', 'metric.clean = int(not imported())'];
    const { call, message } = await bench.runPython(`import sys, torch
imported = lambda: "torch._dynamo" in sys.modules
${annotation(...lines)}def f(x):
    return x + 1
`);
    expect(call?.scopes[0]?.metrics, message).toMatchObject([{ name: 'clean', total: 1 }]);
  });

  test('a kernel is timed and compared, and so is an edit of it', async () => {
    const result = await bench.runPython(addFile(CHECKED));
    expect(result, result.message + bench.log).toMatchObject({
      launch: { grid: [2, 1, 1], block: [128, 1, 1] },
      timing: { medianUs: expect.closeTo(20, 0) },
      output: { verdict: 'match' },
      roofline: { work: { bytes: 12 * 256 } },
      reference: { estimate: { bytes: 12 * 256, from: 'operators' } },
    });
    expect(result.resources?.registers).toBeGreaterThan(0);
    expect((await bench.runPython(addFile(CHECKED, 'a - b'))).output.verdict).toBe('mismatch');
  });

  test("the history keeps a kernel's binary", async () => {
    const { history } = await bench.runPython(addFile(CHECKED), { fingerprint: '' });
    const owner = { file: join(bench.folder, 'kernel.py'), kernel: 'add_kernel', nth: 0 };
    const { binaryPath = '' } = await bench.engine.history.readCode(owner, history!.id!);
    expect(readFileSync(binaryPath, 'latin1')).toMatch(/^.ELF.*add_kernel/s);
  });

  test('an autotuner chooses among what `meta` leaves, and memcheck runs its choice', async () => {
    const { call, output, memcheck, message } = await bench.runPython(tuned(addFile(CHECKED)), {
      set: ['meta.BLOCK=128'],
      settings: { memcheck: true },
    });
    expect([call?.tunedAmong, call?.configuration?.BLOCK], message).toEqual([2, 128]);
    expect([output.verdict, memcheck.verdict], message).toEqual(['match', 'clean']);
  });

  test('the kernels before an isolated one are not tuned, until they are benchmarked themselves', async () => {
    const kernel = (
      name: string,
    ) => `${annotation('x = torch.ones(64, device="cuda")', 'both(x)', 'isolate = True', 'metric.tried = len(tried)')}@triton.autotune(configs("${name}"), key=[])
@triton.jit
def ${name}(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 2.0)
`;
    const text = `${IMPORTS}tried = set()
def configs(name):
    return [triton.Config({"BLOCK": b}, pre_hook=lambda _, b=b: tried.add((name, b))) for b in (16, 32, 64)]
${kernel('first')}${kernel('second')}def both(x):
    first[(1,)](x)
    second[(1,)](x)
`;
    const triedBy = async (name: string) => {
      const { call, message } = await bench.runPython(text, { kernel: name });
      return call?.scopes[0]?.metrics.find((each) => each.name === 'tried')?.total ?? message;
    };
    expect([await triedBy('second'), await triedBy('first')]).toEqual([1 + 3, expect.toBeOneOf([3, 3 + 3])]);
  });

  test("a script gives an autotuned kernel's launch", async () => {
    const script = `${tuned(addFile(['reference = x + y']))}${twoVectors(300)}\nadd(x, y)\n`;
    const { launch, output, message } = await bench.runPython(script);
    expect([launch?.origin, output.verdict], message).toEqual(['captured', 'match']);
  });

  test('a mistake in a kernel is placed on its line', async () => {
    const text = addFile(CHECKED, 'a + missing');
    const line = text.split('\n').findIndex((each) => each.includes('missing')) + 1;
    expect((await bench.runPython(text)).diagnostics).toMatchObject([{ source: 'compiler', line }]);
  });

  test("a kernel's launch_metadata gives its work", async () => {
    expect((await bench.runPython(WITH_METADATA)).roofline?.work).toMatchObject({ flops: 1000 });
  });

  test('an input is restored after the garbage collector has met its storage in a cycle', async () => {
    const { call, message } = await bench.runPython(`import gc, torch
${annotation('x = torch.zeros(8, device="cuda")', 'f(x)', 'metric.first = x[0]')}def f(x):
    x += 1
    cycle = [x.untyped_storage()]
    cycle.append(cycle)
    del cycle
    if not collections:
        collections.append(gc.collect())
collections = []
`);
    expect(call?.scopes[0]?.metrics, message).toMatchObject([{ name: 'first', total: 1 }]);
  });

  test('gradients are compared', async () => {
    const lines = [
      'x = torch.randn(64, device="cuda", requires_grad=True)',
      'f(x).sum().backward()',
      'reference = (x * x).sum().backward()',
    ];
    const verdictOf = async (body: string) =>
      (await bench.runPython(`${IMPORTS}${annotation(...lines)}def f(x):\n    return ${body}\n`)).output
        .verdict;
    expect([await verdictOf('x ** 2'), await verdictOf('x * x.detach()')]).toEqual(['match', 'mismatch']);
  });
});

describe('without a GPU', () => {
  const bench = standInBench({ assumedGpu: 'A100 SXM 80GB' }, { PYTHONPATH: undefined });
  afterAll(() => bench.dispose());

  async function inspect(text: string, kernel?: string) {
    const result = await bench.runPython(text, { inspectOnly: true, ...(kernel && { kernel }) });
    expect(result.problem, bench.log).toBeUndefined();
    return { ...result, operators: result.call?.operators.map(({ name }) => name) };
  }

  const MATRIX = 'x = torch.ones(64, 64, device="cuda")';
  const [PRODUCT_FLOPS, MATRIX_BYTES] = [2 * 64 ** 3, 4 * 64 ** 2];
  const callOf = (lines: string[], body: string) =>
    inspect(`${addFile([])}${annotation(MATRIX, ...lines)}def f(x):\n${body.replace(/^/gm, '    ')}\n`, 'f');

  test.each(['', ', use_cuda_graph=True'])(
    'an autotuned kernel is compiled for two sizes%s',
    async (options) => {
      const lines = [twoVectors(256), '(add(x, y), add(x[:100], y[:100]))'];
      const { call, resources } = await inspect(tuned(addFile(lines), options));
      expect([call?.tunedAmong, call?.configuration]).toMatchObject([4, { BLOCK: 64, num_warps: 2 }]);
      expect(resources?.registers).toBeGreaterThan(0);
    },
  );

  test("a script gives a launch that it makes inside Triton's timer", async () => {
    const script = `${tuned(addFile([]))}${twoVectors(320)}
triton.testing.do_bench(lambda: x + y)
triton.testing.do_bench(lambda: add(x, y))
`;
    expect((await inspect(script)).launch).toMatchObject({ origin: 'captured', grid: [5, 1, 1] });
  });

  test('a launch is inferred for a kernel that nothing launches', async () => {
    expect((await inspect(IMPORTS + addKernel())).launch?.origin).toBe('inferred');
  });

  test.each([
    ['a function', ['torch.compile(f)(x)']],
    ['a module', ['m = torch.compile(torch.nn.Linear(64, 64).cuda(), mode="max-autotune")', 'm(x)']],
    ['a module in place', ['m = torch.nn.Linear(64, 64).cuda(); _ = m.compile()', 'm(x)']],
  ])('torch.compile of %s is one operator, and gets no sum of unfused operators', async (_, lines) => {
    const { operators, roofline } = await callOf(lines, 'return (x @ x).relu()');
    expect([operators, roofline?.work.bytes]).toEqual([['torch.compile'], undefined]);
  });

  test('a compiled backward pass gets no sum either', async () => {
    const lines = ['y = torch.compile(f)(x.requires_grad_())', 'y.backward(x, retain_graph=True)'];
    const { operators, roofline } = await callOf(lines, 'return (x @ x).relu()');
    expect([operators?.[0], roofline?.work.bytes]).toEqual(['torch.compile, backward', undefined]);
  });

  test('a Triton kernel inside a compiled function is compiled', async () => {
    const { call } = await callOf(['torch.compile(f)(x)'], 'return add(x, x.sin())');
    expect(call?.kernel).toBe('add_kernel');
  });

  test('work on another stream is counted', async () => {
    const body = `side, done = torch.cuda.Stream(), torch.cuda.Event()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    y = x @ x
    done.record()
y.record_stream(side)
torch.cuda.current_stream().wait_event(done)
return y`;
    expect((await callOf(['f(x)'], body)).roofline?.work).toMatchObject({
      flops: PRODUCT_FLOPS,
      bytes: 2 * MATRIX_BYTES,
    });
  });

  test("a graph's replay leaves the operators beside it without a sum", async () => {
    const body = 'g = torch.cuda.CUDAGraph()\nwith torch.cuda.graph(g):\n    x @ x\nreturn g';
    const { operators, roofline } = await callOf(['g = f(x)', '(g.replay(), x + 1)'], body);
    expect([operators, roofline?.work.bytes]).toEqual([['add'], undefined]);
  });

  test('a product under autocast is counted in its narrow type', async () => {
    const { roofline } = await callOf(['f(x)'], 'with torch.autocast("cuda"):\n    return x @ x');
    expect(roofline?.work).toMatchObject({ flops16: PRODUCT_FLOPS });
  });

  test('a product that PyTorch has no formula for leaves no sum of the others', async () => {
    const { roofline } = await callOf(['f(x)'], 'return torch.addbmm(x @ x, x[None], x[None])');
    expect([undefined, 2 * PRODUCT_FLOPS]).toContain(roofline?.work.flops);
  });

  test("Proton's scopes give their metrics", async () => {
    const body =
      'import triton.profiler as proton\nwith proton.scope("all", {"flops": 7}):\n    return x + 1';
    expect((await callOf(['f(x)'], body)).call?.scopes).toMatchObject([
      { path: ['all'], metrics: [{ name: 'flops', total: 7 }] },
    ]);
  });
});
