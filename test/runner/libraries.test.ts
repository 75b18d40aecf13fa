// Arrays of CuPy, Numba and JAX get the checks that tensors get. The libraries are those of test/stand-in.
import { delimiter, join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { warningKinds, type BenchOptions } from '../support/bench';
import { annotation } from '../support/python';
import { STAND_IN_ENVIRONMENT, standInBench } from '../support/standIn';

const { PYTHONPATH } = STAND_IN_ENVIRONMENT;
const bench = standInBench({}, { PYTHONPATH: PYTHONPATH + delimiter + join(PYTHONPATH, 'site-packages') });
afterAll(() => bench.dispose());

const HEAD = `import os, numpy as np, torch, cupy as cp, jax
from numba import cuda
memo = {}
def doubled(x, out=None):
    out = cp.empty_like(x) if out is None else out
    out.host[...] = 2 * x.host
    return out
`;
const HOST = 'h = np.random.randn(64).astype("f4")';
const X = `${HOST}; x = cp.asarray(h)`;
const XY = `${X}; y = cp.empty_like(x)`;
const DOUBLED = 'reference = doubled(x)';

const file = (lines: string[], body: string, top = '') =>
  `${HEAD}${top}\n${annotation(...lines)}def f(x, y=None):\n${body.replace(/^/gm, '    ')}\n`;

async function run(text: string, options?: BenchOptions) {
  const result = await bench.runPython(text, options);
  expect(result.status, result.message + bench.log).toBe('ok');
  return { ...result, verdict: result.output.verdict, kinds: warningKinds(result) };
}

describe('a CuPy call', () => {
  test('is timed, with its arrays as arguments and its output restored', async () => {
    const { timing, launch, call, kinds } = await run(file([XY, 'f(x, y)'], 'doubled(x, y)'));
    expect([timing!.restored, kinds, call!.peakBytes]).toEqual([['y'], [], undefined]);
    expect(launch!.arguments).toMatchObject([{ name: 'x', value: 'float32[64]', sizeBytes: 256 }, {}]);
  });

  test.each([
    ['writes nothing', 'pass', ['wrote-nothing']],
    ['writes a part', 'doubled(x[:60], y[:60])', ['partly-written']],
    ["writes only the module's array", 'doubled(x, kept)', []],
    ['returns a new constant', 'return cp.asarray(np.ones(4))', []],
    ['returns a constant in a buffer that it reuses', 'kept.host[...] = 1\nreturn kept', []],
    ['keeps its result', 'if not memo: memo[0] = doubled(x)\nreturn memo[0]', ['cached-result']],
  ])('that %s gets only the warnings that it deserves', async (_, body, kinds) => {
    const top = 'kept = cp.asarray(np.zeros(64, "f4"))';
    expect((await run(file([XY, 'f(x, y)'], body, top))).kinds).toEqual(kinds);
  });

  test.each([
    ['its buffer', [XY, 'f(x, y)', DOUBLED], 'doubled(x, y)'],
    ['its result', [X, 'f(x)', DOUBLED], 'return doubled(x)'],
    ['an update in place', [X, 'f(x)', 'reference = f(x)'], 'x.host *= 2'],
    ['a reference on the host', [XY, 'f(x, y)', 'reference = 2 * h'], 'doubled(x, y)'],
    ['a reversed result', [X, 'f(x)', DOUBLED], 'return doubled(x[::-1])[::-1]'],
    ['a view of what the reference reads', [X, 'v = x[8:]', 'f(v)', `${DOUBLED}[8:]`], 'return doubled(x)'],
    [
      "a view of PyTorch's reference's tensor",
      ['t = torch.randn(64, device="cuda"); x = cp.asarray(t)', 'f(x)', 'reference = 2 * t'],
      'return doubled(x)',
    ],
  ])('matches by %s, with no warning', async (_, lines, body) => {
    expect(await run(file(lines, body))).toMatchObject({ verdict: 'match', kinds: [] });
  });

  test.each([
    ['has one wrong value', X, 'y = doubled(x)\ny.host[7] += 1\nreturn y'],
    ["returns the block that held the reference's result", X, 'return cp.empty_like(x)'],
    ['is reversed', X, 'return doubled(x)[::-1]'],
    ['computes its result only when it is read', X, 'return Lazy(x)'],
  ])('that %s does not match', async (_, setup, body) => {
    const lazy = `class Lazy:
    def __init__(self, x): self.x = x
    @property
    def __cuda_array_interface__(self):
        self.y = doubled(self.x)
        return self.y.__cuda_array_interface__`;
    expect((await run(file([setup, 'f(x)', DOUBLED], body, lazy))).verdict).toBe('mismatch');
  });

  test('that ignores an input of ones does not match', async () => {
    const lines = [X, 'y = cp.asarray(np.ones(64, "f4"))', 'f(x, y)', 'reference = 2 * x.host * y.host'];
    expect((await run(file(lines, 'return doubled(x)'))).verdict).toBe('mismatch');
  });

  test('is refused in the graph mode, which would record none of its work', async () => {
    const { message } = await bench.runPython(file([X, 'f(x)'], 'return doubled(x)'), {
      settings: { mode: 'graph' },
    });
    expect(message).toContain('uses arrays of `cupy`');
  });

  test('runs without the pool under memcheck, where an overrun gets the name of its array', async () => {
    const checked = `if "PYTORCH_NO_CUDA_MEMORY_CACHING" in os.environ: assert len(x.data.block) == 256`;
    const text = file([X, 'past_end(x)'], `${checked}\nreturn doubled(x)`).replace('def f', 'def past_end');
    const { memcheck, message } = await bench.runPython(text, { settings: { memcheck: true } });
    expect(memcheck.findings, message).toMatchObject([
      { message: expect.stringContaining('`x[64]`, 1 past its 64 elements') },
    ]);
  });
});

test('a call that shows no array at all is timed', async () => {
  const { timing, kinds } = await run(file(['f(1)'], 'pass'));
  expect([Math.round(timing!.medianUs / 10), kinds]).toEqual([4, []]);
});

describe('a Numba kernel', () => {
  const SETUP = `${HOST}; x = cuda.to_device(h); y = cuda.device_array_like(x)`;
  const kernel = (body: string, own = '') => `${own}@cuda.jit(cache=True)\ndef twice(x, y):\n    ${body}`;
  const borrowing = (body: string) =>
    file([SETUP, 'f(x, y)', 'reference = 2 * h'], 'twice[1, 64](x, y)', kernel(body));

  test("is checked through its launcher's annotation, and an unsaved edit is not served from its cache", async () => {
    const first = await run(borrowing('y[:] = 2.0 * x'), { kernel: 'twice' });
    const edited = await run(borrowing('y[:] = 3.0 * x'), { kernel: 'twice' });
    expect([first.launch!.instance, first.verdict, edited.verdict]).toEqual(['f(x, y)', 'match', 'mismatch']);
  });

  test('is launched by its own annotation, with `device_array_like` poisoned', async () => {
    const text = HEAD + kernel('y[1:] = x[1:]', annotation(SETUP, 'twice[1, 64](x, y)'));
    expect((await run(text)).kinds).toEqual(['partly-written']);
  });

  test('gets poisoned memory for an array that the call makes', async () => {
    const { kinds } = await run(file([SETUP, 'f(x)'], 'return cuda.device_array_like(x)'));
    expect(kinds).toEqual(['partly-written']);
  });
});

describe('a JAX call', () => {
  const SETUP = 'x = jax.Array(np.ones(64, "f4"))';
  const TWICE = 'return {"y": jax.Array(2 * x.host)}';
  /** The stand-ins give 100 µs to each array that is waited for, and 40 to any call, the floor's included. */
  const TOTAL_US = 100;

  test("is timed on JAX's stream until the arrays that it returns are ready, at each point of a sweep", async () => {
    const lines = ['x = jax.Array(np.ones(sweep(8, 16), "f4"))', 'f(x)'];
    const { results } = await bench.sweep(bench.write('swept.py', file(lines, TWICE)));
    expect(results.map(({ timing }) => Math.abs(timing!.medianUs - TOTAL_US) < 5)).toEqual([true, true]);
  });

  test('matches a reference that reads the copy which JAX keeps on the host', async () => {
    const lines = [SETUP, 'f(x)', 'reference = np.asarray(x) * np.arange(64, dtype="f4")'];
    const body = 'return jax.Array(x.host * np.arange(64, dtype="f4"))';
    expect(await run(file(lines, body))).toMatchObject({ verdict: 'match', kinds: [] });
  });

  test.each(['1', 'x'])(
    'that returns only `%s` has only a bound for its time, and is told why',
    async (value) => {
      const { warnings, timing, message } = await run(file([SETUP, 'f(x)'], `return ${value}`));
      expect(warnings).toMatchObject([{ kind: 'side-stream', message: expect.stringContaining('callback') }]);
      expect([timing?.belowUs, message]).toEqual([
        Math.ceil(timing!.medianUs),
        expect.stringContaining('< '),
      ]);
    },
  );

  test('is not called faster than a reference whose time includes the callback', async () => {
    const lines = [
      `${HOST}; x = jax.Array(h); t = torch.ones(4, device="cuda")`,
      'f(x)',
      'reference = (t.sum(), f(x))[1]',
    ];
    const { verdict, timing, reference } = await run(file(lines, TWICE));
    expect([verdict, timing?.belowUs, reference?.speedup]).toEqual(['match', undefined, undefined]);
    expect(reference?.timing?.belowUs).toBeGreaterThan(0);
  });

  test.each([
    ['PyTorch', 't.add_(1)'],
    ['CuPy', 'doubled(t, t)'],
  ])('that also uses %s waits for every stream, and says so', async (library, work) => {
    const other = library === 'CuPy' ? 'cp.asarray(np.ones(4))' : 'torch.ones(4, device="cuda")';
    const text = file([`${SETUP}; t = ${other}`, 'f(x, t)'], `t = y\n${work}\n${TWICE}`);
    expect((await run(text)).kinds).toEqual(['side-stream']);
  });

  test('runs without preallocation', async () => {
    const lines = [SETUP, 'v = os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"]', 'f(x)'];
    expect((await run(file(lines, TWICE))).variables).toMatchObject({ v: 'false' });
  });
});

test("of two RawKernels of one name, a script's call of the one below the lens is timed", async () => {
  const text = `import numpy as np, cupy as cp
first = cp.RawKernel('extern "C" __global__ void k(float* x) { *x = 1; }', "k")
second = cp.RawKernel("""
extern "C" __global__ void k(float* x) { __shared__ volatile float s[%d]; *x = s[1]; }""" % 64, "k")
x = cp.asarray(np.zeros(8, "f4"))
first((1,), (1,), (x,))
second((1,), (1,), (x,))
`;
  let ptx = '';
  const result = await run(text, { nth: 1, onCode: (code) => (ptx = code.ptx ?? '') });
  expect([result.call?.site?.line, result.timing?.restored, ptx]).toEqual([
    7,
    ['argument3[0]'],
    expect.stringMatching(/\.shared .*\[256\][^]*\.loc\s+1 4 /),
  ]);
});

test.each([
  ['string', 'cp.RawKernel(SOURCE % n, "k")', '', '%d'],
  ['flag', 'cp.RawKernel(SOURCE, "k", (f"-DN={n}",))', '', 'N'],
  ['template', 'module.get_function(f"k<{n}>")', 'template <int N> ', 'N'],
])('of the variants of a %s, the PTX is of the one that the call launches', async (_, kernel, head, size) => {
  const text = `import numpy as np, cupy as cp
SOURCE = """
${head}__global__ void k(float* x) { __shared__ volatile float s[${size}]; *x = s[1]; }"""
${head && 'module = cp.RawModule(code=SOURCE, name_expressions=["k<16>", "k<32>", "k<64>"])'}
kernels = {n: ${kernel} for n in (16, 32, 64)}
${annotation('n = 32; x = cp.asarray(np.zeros(8, "f4"))', 'f(x, n)')}def f(x, n):
    assert isinstance(kernels[n], RAW_KERNEL)
    kernels[n]((1,), (1,), (x,))
RAW_KERNEL = cp.RawKernel.__base__
`;
  for (const n of [32, 16]) {
    let ptx = '';
    await run(text, { kernel: 'k', set: [`n=${n}`], onCode: (code) => (ptx = code.ptx ?? '') });
    expect(/\.shared .*\[(\d+)\]/.exec(ptx)?.[1]).toBe(String(4 * n));
  }
});

test('a sweep includes the work that only some of its points leave on a stream which Python does not see', async () => {
  const top = 'import ctypes; aside = ctypes.CDLL("libcuda.so.1").stand_in_spend_aside';
  const lines = ['us = sweep(0, 300); x = torch.ones(4, device="cuda")', 'f(x, us)'];
  const text = file(lines, 'aside(ctypes.c_double(y))\nreturn x + 1', top);
  const { results } = await bench.sweep(bench.write('aside.py', text));
  expect(results.map((each) => [Math.round(each.timing!.medianUs / 10), warningKinds(each)])).toEqual([
    [4, []],
    [30, ['side-stream']],
  ]);
});
