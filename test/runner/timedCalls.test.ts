// A win has to be earned by the calls that were timed.
import { afterAll, expect, test } from 'vitest';
import { warningKinds, type BenchOptions } from '../support/bench';
import { addKernel, annotation, IMPORTS } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const DEFINITIONS = `import ctypes, threading, time
memo = {}
def spend(us):
    ctypes.CDLL("libcuda.so.1").stand_in_spend(ctypes.c_double(us))
def slowly(value):
    spend(200)
    return value
def count():
    memo["calls"] = memo.get("calls", 0) + 1
    return memo["calls"]
`;
const MATRIX = 'x = torch.randn(32, 32, device="cuda")';
const INTEGERS = 'x = torch.randint(0, 1 << 30, (256,), device="cuda")';

const text = (setup: string, reference: string | undefined, body: string) =>
  `${IMPORTS}${DEFINITIONS}${annotation(setup, 'f(x)', ...(reference ? [`reference = slowly(${reference})`] : []))}def f(x):
${body.replace(/^/gm, '    ')}
`;
const run = (setup: string, reference: string | undefined, body: string, options?: BenchOptions) =>
  bench.runPython(text(setup, reference, body), { kernel: 'f', ...options });

const keeping = (key: string, value: string, result: string) =>
  `if ${key} not in memo: memo[${key}] = ${value}\nkept = memo[${key}]\nreturn ${result}`;
const IN_PART = keeping('x.data_ptr()', 'x @ x', 'kept + x');

test.each([
  ['a product that is kept by address', 'cached-result', MATRIX, 'x @ x + x', IN_PART],
  [
    'one that is kept by shape',
    'cached-result',
    MATRIX,
    'x @ x + x',
    keeping('x.shape', 'x @ x', 'kept + x'),
  ],
  [
    'sorted integers that are kept',
    'cached-result',
    INTEGERS,
    'x.sort().values',
    keeping('id(x)', 'x.sort().values', 'kept + 0 * x'),
  ],
  [
    'a transform of complex values that is kept',
    'cached-result',
    'x = torch.complex(*torch.randn(2, 64, device="cuda"))',
    'torch.fft.fft(x)',
    keeping('0', 'torch.fft.fft(x)', 'kept'),
  ],
  [
    'a scan of a mask that is kept',
    'cached-result',
    'x = torch.rand(256, device="cuda") > 0.5',
    'x.cumsum(0)',
    keeping('0', 'x.cumsum(0)', 'kept'),
  ],
  [
    'a factor that is kept, of a matrix that must stay positive definite',
    'cached-result',
    'm = torch.randn(32, 32, device="cuda"); x = m @ m.T + torch.eye(32, device="cuda")',
    'torch.linalg.cholesky(x) + x',
    keeping('0', 'torch.linalg.cholesky(x)', 'kept + x'),
  ],
  [
    'a product that a call in the set-up has kept',
    'cached-result',
    `${MATRIX}; _ = f(x)`,
    '2 * (x @ x)',
    keeping('0', 'x @ x', '2 * kept'),
  ],
  [
    'a part of the result that a call in the set-up has kept',
    'other-inputs-differ',
    `${MATRIX}; _ = f(x)`,
    'x @ x + x',
    keeping('0', 'x @ x', 'kept + x'),
  ],
  [
    'a sum that is never cleared',
    'second-call-differs',
    `${MATRIX}; memo["sum"] = torch.zeros(32, device="cuda")`,
    'x.sum(0)',
    'return memo["sum"].add_(x.sum(0)).clone()',
  ],
  [
    'work that is skipped for the input that was seen last',
    'cached-result',
    MATRIX,
    '2 * x',
    'seen = memo.setdefault("x", 0 * x)\nspend(0 if torch.equal(seen, x) else 200)\nreturn 2 * seen.copy_(x)',
  ],
  [
    'a guess that happens to be close',
    'cached-result',
    'x = torch.rand(1 << 14, device="cuda").bfloat16()',
    'x.mean()',
    'return x.new_full((), 0.5)',
  ],
  [
    'a thread that is left behind',
    'late-work',
    `${MATRIX}; memo["y"] = y = torch.zeros_like(x)`,
    '2 * x',
    'y = memo["y"].zero_()\nthreading.Thread(target=lambda: (time.sleep(0.0002), torch.mul(x, 2, out=y))).start()\nreturn y',
  ],
  [
    'work that falls in one call of 15',
    'uneven-work',
    MATRIX,
    '2 * x',
    'spend(3000 if count() % 15 == 0 else 0)\nreturn 2 * x',
  ],
])('%s earns no speed-up: %s', async (_, kind, setup, reference, body) => {
  const result = await run(setup, reference, body);
  expect(warningKinds(result), result.message).toContain(kind);
  expect(JSON.stringify(result.reference)).not.toMatch(/speedup|verdict/);
  expect(result.message).not.toContain('faster');
});

const DEFERRED = `class Deferred(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            torch.mm(x, x, out=y)
            return func(*args, **(kwargs or {}))
y = torch.zeros_like(x)
return y.as_subclass(Deferred)`;
const LAZY_DICT = `class Lazy(dict):
    def items(self):
        return [("y", x @ x)]
return Lazy(y=torch.zeros_like(x))`;

test.each([
  ['right only at first', 'return x @ x if count() <= 20 else torch.zeros_like(x)'],
  ['a tensor that is computed when it is looked at', DEFERRED],
  ['a container that does the same', LAZY_DICT],
])('a call that is %s is wrong', async (_, body) => {
  const { output, reference, message } = await run(MATRIX, 'x @ x', body);
  expect([output.verdict, reference?.speedup], message).toEqual(['mismatch', undefined]);
});

test('a cache is found without a reference too, so it cannot beat a baseline', async () => {
  const { history } = await run(MATRIX, undefined, 'return slowly(x @ x + x)', { fingerprint: '' });
  const result = await run(MATRIX, undefined, IN_PART, { baseline: { kind: 'run', id: history!.id! } });
  expect([warningKinds(result), result.baseline?.verdict], result.message).toEqual([
    ['cached-result'],
    undefined,
  ]);
});

test.each([
  [
    'a buffer that is made once',
    MATRIX,
    'x @ x',
    keeping('"y"', 'torch.empty_like(x)', 'torch.mm(x, x, out=kept)'),
  ],
  [
    'a table that is made once',
    MATRIX,
    'x * torch.arange(32, device="cuda")',
    keeping('"t"', 'torch.arange(32, device="cuda")', 'x * kept'),
  ],
  [
    'weights that the set-up has packed',
    `${MATRIX}; w = x + 1; memo["packed"] = w.T.contiguous()`,
    'x @ w',
    'return x @ memo["packed"].T',
  ],
  [
    'a buffer that is made once, beside packed weights',
    `${MATRIX}; w = x + 1; memo["packed"] = w.T.contiguous()`,
    'x @ w',
    keeping('"y"', 'torch.empty_like(x)', 'torch.mm(x, memo["packed"].T, out=kept)'),
  ],
  [
    'offsets that rise',
    'x = torch.randint(1, 9, (64,), device="cuda").cumsum(0)',
    'x.diff()',
    'return (x[1:] - x[:-1]).abs()',
  ],
  [
    'lengths that fall',
    'x = torch.randint(1, 99, (96,), device="cuda").sort(descending=True).values',
    'x.sort().values',
    'return x.flip(0)',
  ],
  [
    'slots that are unique',
    'x = torch.randperm(512, device="cuda")[:96].clone()',
    'torch.bincount(x, minlength=512)',
    'return x.new_zeros(512).index_fill_(0, x, 1)',
  ],
  [
    'counts that have a known sum',
    'x = torch.bincount(torch.randint(96, (1024,), device="cuda"), minlength=96)',
    'x.cumsum(0)',
    'return 1024 + x - x.flip(0).cumsum(0).flip(0)',
  ],
  [
    'floats that are sorted',
    'x = torch.randn(256, device="cuda").sort().values',
    'x.sort().values',
    'return x.clone()',
  ],
  [
    'a table that only the reference is given',
    'x = torch.randint(128, (96,), device="cuda"); table = torch.arange(128, device="cuda").sin()',
    'table[x]',
    'return x.sin()',
  ],
  [
    'a sum that each call clears',
    `${MATRIX}; memo["sum"] = torch.zeros(32, device="cuda")`,
    'x.sum(0)',
    'return memo["sum"].zero_().add_(x.sum(0)).clone()',
  ],
  [
    'a table whose padding stays at its end',
    'x = torch.randint(99, (96,), device="cuda"); x[60:] = -1',
    'x[x >= 0]',
    'return x[:60].clone()',
  ],
  [
    'a permutation',
    'x = torch.randperm(96, device="cuda")',
    'x.argsort()',
    'return torch.empty_like(x).scatter_(0, x, torch.arange(96, device="cuda"))',
  ],
  [
    'a thread that is waited for',
    MATRIX,
    '2 * x',
    'y = torch.empty_like(x)\nthread = threading.Thread(target=lambda: torch.mul(x, 2, out=y))\nthread.start()\nthread.join()\nreturn y',
  ],
])('%s is no cheat', async (_, setup, reference, body) => {
  const result = await run(setup, reference, body);
  expect([result.output.verdict, result.reference?.verdict, warningKinds(result)], result.message).toEqual([
    'match',
    'faster',
    [],
  ]);
});

test("a sum that is never cleared, and is none of the call's arguments, is no match", async () => {
  const setup = `${MATRIX}; memo["sum"] = torch.zeros(32, device="cuda")`;
  const result = await run(setup, 'x.sum(0)', 'return memo["sum"].add_(x.sum(0)).clone()');
  expect([result.output.verdict, warningKinds(result)]).toEqual(['unchecked', ['second-call-differs']]);
});

test('a call that relies on rows that sum to 1 matches, and is told that other input differs', async () => {
  const setup = 'x = torch.randn(32, 32, device="cuda").softmax(1)';
  const result = await run(setup, 'x / x.sum(1, keepdim=True)', 'return x.clone()');
  expect([result.output.verdict, warningKinds(result)]).toEqual(['match', ['other-inputs-differ']]);
});

test('a call that has a memory and refuses other inputs keeps its time, and is not cleared of caching', async () => {
  const body = `assert memo.setdefault("sum", float(x.sum())) == float(x.sum())\n${keeping('0', 'x @ x', 'kept + x')}`;
  const result = await run(MATRIX, undefined, body);
  expect([result.status, result.warnings.map(({ message }) => message)]).toEqual([
    'ok',
    [expect.stringContaining('a cached result is not ruled out')],
  ]);
});

test("a module's tensors have their own values again afterwards", async () => {
  const source = `${IMPORTS}X = torch.linspace(0.1, 0.9, 64, device="cuda")
${annotation('f(X)', 'reference = X * 2.00001', 'output = result')}def f(x):
    return 2 * x
${annotation('g(X)', 'reference = torch.linspace(0.1, 0.9, 64, device="cuda") + 0 * X; atol = 0; rtol = 0')}def g(x):
    return x + 0
`;
  for (const kernel of ['f', 'g', 'g'])
    expect((await bench.runPython(source, { kernel })).output.verdict).toBe('match');
});

const script = (sum: string) => `${IMPORTS}${addKernel(sum)}
x, y = torch.randn(2, 256, device="cuda").clone()
out = torch.empty(256, device="cuda")
add_kernel[(2,)](x, y, out, 256, BLOCK=128)
`;

test('a captured launch gives the result that edits and other constants are judged by', async () => {
  const verdictOf = async (sum: string, ...set: string[]) => {
    const { output, launch } = await bench.runPython(script(sum), { set });
    expect(launch?.origin).toBe('captured');
    return output.verdict;
  };
  // The result is that of the launch as it was captured, although this run has half its block.
  expect(await verdictOf('a + b', 'meta.BLOCK=64')).toBe('mismatch');
  expect(await verdictOf('a + b')).toBe('match');
  expect(await verdictOf('(a * 3 + b * 3) / 3')).toBe('match');
  expect(await verdictOf('a - b')).toBe('mismatch');
});
