import { afterAll, expect, test } from 'vitest';
import { comparedText, wordResult } from '../../extension/core/result/wording';
import { warningKinds } from '../support/bench';
import { addKernel, annotation, IMPORTS } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const DEFINITIONS = `import dataclasses
def leaf(*shape):
    return torch.randn(*shape, device="cuda", requires_grad=True)
def twin(tensor):
    return tensor.detach().requires_grad_()
@dataclasses.dataclass
class Held:
    value: torch.Tensor
class Scale(torch.nn.Module):
    def __init__(self, error):
        super().__init__()
        self.w = torch.nn.Parameter(torch.ones(8, device="cuda"))
        self.w.register_hook(lambda grad: error * grad)
    def forward(self, x):
        return x * self.w
def fill(source, first, second, count):
    for cache in (first, second)[:count]:
        cache.copy_(source)
CACHE = torch.zeros(2, 4, device="cuda")
def caching(a, is_stored):
    if is_stored:
        CACHE.copy_(a)
    return a + 1
def normalising(momentum):
    return torch.nn.BatchNorm1d(4, momentum=momentum).cuda()
def optimizer(p):
    p.grad = torch.ones_like(p)
    return torch.optim.SGD([p], lr=0.1, momentum=0.9)
${addKernel()}
def add(x):
    out = torch.zeros_like(x)
    add_kernel[lambda _: (2,)](x, x, out, 32, BLOCK=16)
    return out
`;

const run = (...lines: string[]) =>
  bench.runPython(
    `${IMPORTS}${DEFINITIONS}${annotation('x = leaf(4, 8); w = leaf(4, 8)', ...lines)}def f(): ...\n`,
    { kernel: 'f' },
  );

const PRODUCT = '(x * w * w).sum()';
const PLAIN = 'a, b, c = (torch.randn(2, 4, device="cuda") for _ in range(3))';
const TWINS = 'x2 = twin(x); w_ref = twin(w)';

test.each([
  ['keys in another order', 'match', ['{"a": x + 1, "b": x + 2}', 'reference = {"b": x + 2, "a": x + 1}']],
  ['a tuple in another order', 'mismatch', ['(x + 1, x + 2)', 'reference = (x + 2, x + 1)']],
  ['values without their indices', 'mismatch', ['x.amax(1)', 'reference = torch.max(x, 1)']],
  ['values that alone are asked for', 'match', ['x.amax(1)', 'reference = torch.max(x, 1); output = result']],
  ['a result that is None', 'mismatch', ['(x + 1, None)', 'reference = (x + 1, x.sum(1))']],
  ['an input that is overwritten', 'mismatch', [PLAIN, 'a.mul_(2)', 'reference = a * 2']],
  ['an input that both overwrite', 'match', [PLAIN, 'a.mul_(2)', 'reference = a.add_(a)']],
  ['an update that is forgotten', 'mismatch', [PLAIN, '(a + b).relu()', 'reference = a.add_(b).relu()']],
  ['an update that both make', 'match', [PLAIN, 'a.add_(b).clamp(0)', 'reference = a.add_(b).relu()']],
  [
    'a result in a buffer that is given',
    'match',
    [PLAIN, 'torch.mul(a, 2, out=b)', 'reference = (a * 2).to(b.dtype)'],
  ],
  ["a result in the reference's own buffer", 'match', [PLAIN, 'a * 2', 'reference = torch.mul(a, 2, out=b)']],
  ['views of one tensor', 'match', [PLAIN, 'p, q = a', 'torch.mul(p, 2, out=q)', 'reference = p * 2']],
  [
    'a kernel that works in place',
    'match',
    [PLAIN, 'add_kernel[(1,)](a, b, a, 8, BLOCK=8)', 'reference = a + b'],
  ],
  ['a narrower result', 'match', [PLAIN, '(a + b).bfloat16()', 'reference = a + b']],
  [
    'a result as narrow as its inputs',
    'match',
    [PLAIN, 'h = a.bfloat16()', 'h + h', 'reference = 2 * h.float()'],
  ],
  ['a result that both narrow', 'match', [PLAIN, '(a + b).half()', 'reference = (b + a).half()']],
  [
    'the same dropout',
    'match',
    [PLAIN, 'torch.dropout(a, 0.5, True)', 'reference = torch.dropout(a, 0.5, True)'],
  ],
  ['one cache of two', 'mismatch', [PLAIN, 'fill(a, b, c, 1)', 'reference = fill(a, b, c, 2)']],
  ['both caches', 'match', [PLAIN, 'fill(a, b, c, 2)', 'reference = fill(a, b, c, 2)']],
  [
    'scratch memory that is left out',
    'match',
    [PLAIN, 'fill(a, b, c, 1)', 'reference = fill(a, b, c, 2); output = b'],
  ],
  [
    'a second result in a buffer',
    'match',
    [PLAIN, '(fill(a, b, c, 1), a.sum())[1]', 'reference = (a.sum(), a + 0)'],
  ],
  [
    'a wrong second result in a buffer',
    'mismatch',
    [PLAIN, '(fill(a, b, c, 1), a.sum())[1]', 'reference = (a.sum(), a + 1)'],
  ],
  [
    'a forgotten update of a copy',
    'mismatch',
    [PLAIN, 'a2 = a.clone()', '(a + b).relu()', 'reference = a2.add_(b).relu()'],
  ],
  [
    'an update that each makes to its copy',
    'match',
    [PLAIN, 'a2 = a.clone()', 'a.add_(b).clamp(0)', 'reference = a2.add_(b).relu()'],
  ],
  ["a result in the reference's copy", 'match', [PLAIN, 'a2 = a.clone()', 'a * 2', 'reference = a2.mul_(2)']],
  [
    "a module's running mean",
    'mismatch',
    [PLAIN, 'm = normalising(0.9); n = normalising(0.1)', 'm(a)', 'reference = n(a)'],
  ],
  [
    "two modules' running means",
    'match',
    [PLAIN, 'm = normalising(0.1); n = normalising(0.1)', 'm(a)', 'reference = n(a)'],
  ],
  [
    "a forgotten update of the file's own tensor",
    'mismatch',
    [PLAIN, 'caching(a, False)', 'reference = caching(a, True)'],
  ],
  [
    "an update of the file's own tensor",
    'match',
    [PLAIN, 'caching(a, True)', 'reference = caching(a, True)'],
  ],
  [
    'a view that lies between the rows of another',
    'mismatch',
    [PLAIN, 'p, q = a.chunk(2, 1)', '(p.mul_(q), q.zero_(), None)[2]', 'reference = (p.mul_(q), None)[1]'],
  ],
  ['a reference that gives a view', 'match', [PLAIN, 'a.T.contiguous()', 'reference = a.T']],
  ['the real part alone', 'mismatch', [PLAIN, 'torch.fft.fft(a).real', 'reference = torch.fft.fft(a)']],
  [
    'complex values as pairs',
    'match',
    [PLAIN, 'torch.view_as_real(torch.fft.fft(a))', 'reference = torch.fft.fft(a)'],
  ],
  [
    'a wrong number beside a tensor',
    'mismatch',
    [PLAIN, '(a + 1, a.sum().item())', 'reference = (a + 1, b.sum().item())'],
  ],
  [
    'a wrong sparse result',
    'mismatch',
    [PLAIN, '(a + 1, a.to_sparse())', 'reference = (a + 1, b.to_sparse())'],
  ],
  ['an empty result', 'mismatch', [PLAIN, 'a[a > 100]', 'reference = a[a > -100]']],
  ['a forgotten return', 'mismatch', [PLAIN, '(a + 1, None)[1]', 'reference = a + 1']],
  [
    'integers of two types',
    'match',
    [PLAIN, '(9 * a.abs()).to(torch.uint32)', 'reference = (9 * a.abs()).long()'],
  ],
  [
    'fp8 as bytes',
    'match',
    [PLAIN, 'a.to(torch.float8_e4m3fn).view(torch.uint8)', 'reference = a.to(torch.float8_e4m3fn)'],
  ],
  [
    'buffers of one shape against a tuple',
    'match',
    [PLAIN, 'fill(a, b, c, 2)', 'reference = (a + 0, a * 1)'],
  ],
  ['a wrong one among them', 'mismatch', [PLAIN, 'fill(a, b, c, 2)', 'reference = (a + 0, a * 2)']],
  [
    'a forgotten result beside scratch memory',
    'unchecked',
    [PLAIN, '(fill(a, b, c, 1), a + 1)[1]', 'reference = (a + 1, a.sum(1))'],
  ],
  [
    'an answer that the set-up has left',
    'unchecked',
    [PLAIN, '_ = fill(a, b, c, 1)', 'fill(a, b, a, 1)', 'reference = a + 0'],
  ],
  [
    'batch normalisation as a function',
    'match',
    [
      PLAIN,
      'm = normalising(0.1); n = normalising(0.1)',
      'torch.batch_norm(a, m.weight, m.bias, m.running_mean, m.running_var, True, 0.1, 1e-5, False)',
      'reference = n(a)',
    ],
  ],
  ['a wrong field', 'mismatch', ['Held(x + 1)', 'reference = Held(x + 2)']],
  [
    "twins' gradients",
    'match',
    [TWINS, `${PRODUCT}.backward()`, 'reference = (x2 * w_ref * w_ref).sum().backward()'],
  ],
  [
    "a module's wrong gradient",
    'mismatch',
    [
      'mine = Scale(100); theirs = Scale(1)',
      'mine(x).sum().backward()',
      'reference = theirs(x).sum().backward()',
    ],
  ],
  [
    'a wrong gradient that no operator of the reference touches',
    'mismatch',
    [
      TWINS,
      'y = (x + 2 * w).sum(); y2 = (x2 + w_ref).sum()',
      'y.backward(retain_graph=True)',
      'reference = y2.backward(retain_graph=True)',
    ],
  ],
  [
    'gradients against a tuple',
    'match',
    [`${PRODUCT}.backward()`, `reference = torch.autograd.grad(${PRODUCT}, (x, w))`],
  ],
  [
    'gradients put in order',
    'match',
    [
      `${PRODUCT}.backward()`,
      `reference = torch.autograd.grad(${PRODUCT}, (x, w)); output = (x.grad, w.grad)`,
    ],
  ],
  ['a second step against a first', 'unchecked', ['opt = optimizer(x)', 'opt.step()', 'reference = x - 0.1']],
  ['a kernel that meta breaks, against itself', 'mismatch', ['add(x)', 'reference = add(x); meta.BLOCK = 4']],
])('%s: %s', async (_, verdict, lines) => {
  const { output, message } = await run(...lines);
  expect(output.verdict, message).toBe(verdict);
  expect(message.includes('not all of the output')).toBe(verdict === 'unchecked');
});

test('a result that the call lacks is named', async () => {
  const { output } = await run('(x + 1, None)', 'reference = (x + 1, x.sum(1))');
  expect(comparedText(output.compared![0]!)).toBe(
    '`result[1]` is missing, where the reference has 4 values.',
  );
});

test('a result of another shape is named with both shapes', async () => {
  const { output } = await run('x.sum(0)', 'reference = x.sum(1)');
  expect(comparedText(output.compared![0]!)).toBe(
    '`result` is float32[8], where the reference has float32[4].',
  );
});

test.each([
  [['paired-by-value'], [PLAIN, 'fill(a, b, c, 2)', 'reference = (a + 0, a * 1)']],
  [
    // The product's result is rounded to bf16, whatever the inputs are.
    ['lower-precision', 'coarse-check'],
    [
      'a = torch.randn(32, 32, device="cuda"); h = a.bfloat16()',
      '(a.bfloat16() @ h).float()',
      'reference = a @ a',
    ],
  ],
])('a match comes with the warnings %s', async (kinds, lines) => {
  const result = await run(...lines);
  expect([result.output.verdict, warningKinds(result)], result.message).toEqual(['match', kinds]);
});

test('an input that is overwritten says how to allow that', async () => {
  const { output } = await run(PLAIN, 'a.mul_(2)', 'reference = a * 2');
  expect(comparedText(output.compared![1]!)).toContain(
    'leaves it alone. If that is meant, say what to compare',
  );
});

test('an input that is expanded far beyond the memory is timed', async () => {
  const result = await run('huge = torch.randn(8, device="cuda").expand(1 << 40, 8)', 'huge[0] + 1');
  expect(result.status, result.message).toBe('ok');
});

test('a sparse gradient is timed', async () => {
  const result = await run(
    'i = torch.tensor([1, 3], device="cuda")',
    'torch.nn.functional.embedding(i, w, sparse=True).sum().backward()',
  );
  expect([result.status, warningKinds(result)], result.message).toEqual(['ok', []]);
});

test("an optimizer's count of steps on the host is put back", async () => {
  const text = `${IMPORTS}ON_HOST = []
is_cuda = property(lambda each: not each.is_meta and not any(each is one for one in ON_HOST))
def step(p, count):
    return p * count.add_(1)
${annotation(
  'torch.Tensor.is_cuda = is_cuda',
  'p = torch.randn(64, device="cuda"); count = torch.ones(()); _ = ON_HOST.append(count)',
  'step(p, count)',
  'reference = 2 * p',
)}def f(): ...
`;
  expect((await bench.runPython(text, { kernel: 'f' })).output.verdict).toBe('match');
});

test('an output that the reference lacks is named', async () => {
  const { output, warnings } = await run('(x + 1, x.sum(0))', 'reference = x + 1');
  expect([output.verdict, warnings[0]?.message]).toEqual(['match', 'Nothing was compared with `result[1]`.']);
});

test('lower precision stands beside the ratio', async () => {
  const result = await run(PLAIN, '(a + b).bfloat16()', 'reference = a + b');
  expect(wordResult(result)).toMatchObject({
    headline: expect.stringContaining('the output matches in lower precision (bf16)'),
    brief: expect.stringContaining('same speed in lower precision (bf16)'),
    tone: 'doubtful',
  });
  expect(warningKinds(result)).toContain('lower-precision');
});

test.each([
  ['torch.ones(1 << 16, device="cuda")', true],
  ['torch.arange(1 << 16, device="cuda").float().clamp(min=999)', false],
  ['torch.ones(64, device="cuda")', false],
])('the input %s gets a note that it is constant: %s', async (input, isNoted) => {
  expect(warningKinds(await run(`a = ${input}`, 'a + 1')).includes('constant-input')).toBe(isNoted);
});

test('a grid function that ignores meta is pointed out', async () => {
  expect(warningKinds(await run('add(x)', 'meta.BLOCK = 4'))).toContain('fixed-grid');
});

test("an optimizer's state is restored like its parameters", async () => {
  expect((await run('opt = optimizer(x)', 'opt.step()')).timing?.restored).toHaveLength(2);
});

test('work that depends on the data is no cache, and a cache by content is one', async () => {
  const calling = async (body: string) => {
    const setup = 'x = torch.tensor([4.0, 1.0], device="cuda")';
    const text = `${IMPORTS}W = torch.ones(2, device="cuda")\nseen = {}\n${annotation(setup, 'f(x)')}def f(x):\n    ${body}\n`;
    return warningKinds(await bench.runPython(text)).includes('cached-result');
  };
  expect(await calling('return [x * W for _ in range(1 + int(x.tolist()[1]))][-1]')).toBe(false);
  expect(
    await calling('if (key := x.tolist()[0]) not in seen: seen[key] = x * W\n    return seen[key].clone()'),
  ).toBe(true);
});
