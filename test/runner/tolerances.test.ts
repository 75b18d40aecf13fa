// Which differences between a Python call and its reference are rounding, and which are errors.
import { afterAll, expect, test } from 'vitest';
import { comparedText } from '../../extension/core/result/wording';
import { warningKinds } from '../support/bench';
import { annotation, IMPORTS } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench({ budgetSeconds: 0.02 });
afterAll(() => bench.dispose());

const DEFINITIONS = `import torch.nn.functional as F
def randn(*shape):
    return torch.randn(*shape, device="cuda")
def attention(q, k, v, first_hidden=1):
    hidden = torch.ones(q.shape[-2], q.shape[-2], dtype=torch.bool, device="cuda").triu(first_hidden)
    return (q @ k.mT / 8).masked_fill(hidden, float("-inf")).softmax(-1) @ v
def fused(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)
def rope(x, inverse):
    angle = 128 * torch.arange(len(x), device="cuda")[:, None] * inverse(torch.arange(32, device="cuda") / 32)
    return x * angle.cos() - x.flip(1) * angle.sin()
def with_sums(q, k, v, slope, narrow):
    scores = slope * (q.float() @ k.float().mT)
    weights = scores.softmax(-1)
    return weights.bfloat16() @ v if narrow else (weights @ v.float()).bfloat16(), scores.logsumexp(-1)
def order(x, break_ties):
    ahead = (x[:, None] > x[None]) | (break_ties(torch.arange(len(x), device="cuda")) & (x[:, None] == x[None]))
    return ahead.sum(1)
def codes(y, rounding=torch.round):
    return rounding(y.float() * (127 / y.float().abs().amax(1, keepdim=True))).to(torch.int8)
`;

const run = (setup: string, call: string, reference: string) =>
  bench.runPython(
    `${IMPORTS}${DEFINITIONS}${annotation(setup, call, `reference = ${reference}`)}def f(): ...\n`,
    { kernel: 'f' },
  );

const QKV = 'q, k, v = randn(3, 1, 1, 192, 64).bfloat16()';
const GRADIENTS =
  'q, k, v = (randn(1, 1, 128, 64).bfloat16().requires_grad_() for _ in range(3)); dy = torch.randn_like(q)';
const SCORES =
  's = randn(128, 128).bfloat16(); hidden = randn(128, 128) > -1; mask = -10000.0 * hidden.bfloat16()';
const ROWS = 'x = randn(32, 512).bfloat16()';
const TIES = 'x = randn(128, 256).bfloat16(); x[::2, [3, 200]] = 5';
const STEP = 'p, g = randn(2, 4096).clone()';
const DECAYED = 'p.mul_(1 - 1e-6).sub_(g, alpha=1e-4)';
const PAIRS = 'x = randn(8).repeat(2)';
const RANKS = 'x.argsort(stable=True).argsort()';
const FP8 = 'torch.float8_e4m3fn';

test.each([
  ['fused attention', 'match', QKV, 'fused(q, k, v)', 'attention(q, k, v)'],
  ['attention that sees a key too many', 'mismatch', QKV, 'attention(q, k, v, 2)', 'attention(q, k, v)'],
  [
    "attention's gradients, of which a row is exactly zero",
    'match',
    GRADIENTS,
    'torch.autograd.grad(fused(q, k, v), (q, k, v), dy)',
    'torch.autograd.grad(attention(q.float(), k.float(), v.float()), (q, k, v), dy.float())',
  ],
  [
    'a formula that cancels in its tail',
    'match',
    ROWS,
    'F.gelu(x, approximate="tanh")',
    '0.5 * x * (1 + torch.tanh(0.7978846 * (x + 0.044715 * x**3)))',
  ],
  [
    'scores that lack their scale beside a filled mask',
    'mismatch',
    SCORES,
    's.masked_fill(hidden, -1e4)',
    '(s / 8).masked_fill(hidden, -1e4)',
  ],
  [
    'scores in half that are 1% too large beside a mask',
    'mismatch',
    'q, k = randn(2, 64, 80).half(); mask = -10000 * torch.ones_like(q[:, :64]).triu(1)',
    'torch.addmm(mask, q, k.T, alpha=1.01 / 9)',
    'q @ k.T / 9 + mask',
  ],
  [
    'scores that lack their scale beside a mask that is added',
    'mismatch',
    SCORES,
    's + mask',
    's / 8 + mask',
  ],
  [
    'a product that is 1.5% too large',
    'mismatch',
    ROWS,
    '(x.float() @ x.float().T * 1.015).bfloat16()',
    'x @ x.T',
  ],
  ['fp8 that is 5% too large', 'mismatch', 'x = randn(8192)', `(x * 1.05).to(${FP8})`, `x.to(${FP8})`],
  [
    'bf16 that is cut off',
    'mismatch',
    'x = randn(8192)',
    '(x.view(torch.int32) & -65536).view(torch.float32).bfloat16()',
    'x.bfloat16()',
  ],
  ['a constant that one side rounds', 'match', ROWS, 'x * torch.full_like(x, 0.2510)', 'x * 0.2510'],
  ['fp8 that is rounded twice', 'match', 'x = randn(8192)', `x.bfloat16().to(${FP8})`, `x.to(${FP8})`],
  [
    'a small update with the wrong rate',
    'mismatch',
    'p, g = randn(2, 4096).clone()',
    'p.sub_(g, alpha=1.1e-4)',
    'p.sub_(g, alpha=1e-4)',
  ],
  ['an update without its small weight decay', 'unchecked', STEP, 'p.sub_(g, alpha=1e-4)', DECAYED],
  ['the same with its decay in another form', 'match', STEP, 'p.sub_(1e-4 * (g + 0.01 * p))', DECAYED],
  [
    'a norm in place, whose factor is nearly 1',
    'match',
    'x = randn(4, 4096)',
    'x.mul_(((x * x).cumsum(1)[:, -1:] / 4096).rsqrt())',
    'x.div_(x.square().mean(1, keepdim=True).sqrt())',
  ],
  ['ranks that break ties the other way', 'match', PAIRS, 'order(x, lambda i: i[:, None] < i)', RANKS],
  [
    'ranks that repeat at ties',
    'unchecked',
    PAIRS,
    'order(x, lambda i: (i[:, None] > i) ^ (i[:, None] % 3 == 0) & (i[:, None] != i))',
    RANKS,
  ],
  ['the last of equal maxima', 'match', TIES, '255 - x.flip(1).argmax(1)', 'x.argmax(1)'],
  [
    'the last of very many',
    'unchecked',
    'x = (4 + randn(128, 256) / 64).bfloat16()',
    '255 - x.flip(1).argmax(1)',
    'x.argmax(1)',
  ],
  ['the neighbour of a maximum', 'mismatch', ROWS, '(x.argmax(1) + 1) % 512', 'x.argmax(1)'],
  [
    'codes that skip a rounding',
    'match',
    ROWS,
    'codes(F.rms_norm(x.float(), (512,)))',
    'codes(F.rms_norm(x, (512,)))',
  ],
  [
    'angles that grow from positions',
    'match',
    'x = randn(64, 32)',
    'rope(x, lambda t: 10000**-t)',
    'rope(x, lambda t: 1 / 10000**t)',
  ],
  [
    'angles from another base',
    'mismatch',
    'x = randn(64, 32)',
    'rope(x, lambda t: 10001**-t)',
    'rope(x, lambda t: 1 / 10000**t)',
  ],
  [
    'bf16 inputs beside one in float',
    'match',
    `${QKV}; slope = torch.full((1,), 0.13, device="cuda")`,
    'with_sums(q, k, v, slope, True)',
    'with_sums(q, k, v, slope, False)',
  ],
  [
    'a complex solve',
    'match',
    'm = torch.complex(*randn(2, 48, 48)); a = m @ m.mH; b = m[:, :4].clone()',
    'torch.cholesky_solve(b, torch.linalg.cholesky(a))',
    'torch.linalg.solve(a, b)',
  ],
  ['`>` for `>=`', 'unchecked', 'x = (4 * randn(4096)).round() / 4', 'x > 0.75', 'x >= 0.75'],
  [
    'dropout from other random numbers',
    'unchecked',
    'x = randn(4096)',
    'x * (torch.randint(1000, x.shape, device="cuda") >= 100) / 0.9',
    'F.dropout(x, 0.1)',
  ],
  [
    'the same dropout without its scale',
    'mismatch',
    'x = randn(4096)',
    'F.dropout(x, 0.1) * 0.9',
    'F.dropout(x, 0.1)',
  ],
  ['codes that are cut off', 'mismatch', ROWS, 'codes(x, torch.trunc)', 'codes(x)'],
  [
    'labels that are floats, and the wrong class',
    'mismatch',
    'x = randn(64, 16); label = torch.randint(1, 16, (64, 1), device="cuda").float()',
    'x.gather(1, label.long() - 1)',
    'x.gather(1, label.long())',
  ],
  [
    'probabilities, which the reference refuses above 1',
    'match',
    'p = torch.rand(4096, device="cuda").bfloat16().clamp(0.01); t = torch.ones_like(p)',
    '-p.float().log().bfloat16()',
    'F.binary_cross_entropy(p, t, reduction="none")',
  ],
])('%s: %s', async (_, verdict, setup, call, reference) => {
  const result = await run(setup, call, reference);
  const said = [result.message, ...(result.output.compared ?? []).map((each) => comparedText(each))].join(
    '\n',
  );
  expect(result.output.verdict, said).toBe(verdict);
  if (verdict === 'match')
    expect(warningKinds(result).join(), said).not.toMatch(/cached|differ|unchecked|precision/);
});

test.each([
  ['zeros', 'x = randn(64, 64); w = 0 * x', 'x @ w', 'x @ w'],
  ['one constant', 'x = (1 + randn(8, 4096) / 64).bfloat16()', 'x.mean(1)', 'x.float().mean(1).bfloat16()'],
  ['leaving it as it was', 'p = (8 + randn(4096)).bfloat16()', 'p.mul_(1.005)', 'p.mul_(1.005)'],
])('a comparison that %s would pass is unchecked', async (way, setup, call, reference) => {
  const { output, warnings } = await run(setup, call, reference);
  expect([output.verdict, warnings[0]?.message]).toEqual([
    'unchecked',
    expect.stringContaining(`${way} would pass`),
  ]);
});

test('a product in bf16 of inputs in float matches in lower precision', async () => {
  const { output, message } = await run(
    'x = randn(32, 64)',
    '(x.bfloat16() @ x.bfloat16().T).float()',
    'x @ x.T',
  );
  expect([output.verdict, output.precision], message).toEqual(['match', 'bf16']);
});

test('one small output that is constant leaves the match of the rest, and is named', async () => {
  const { output, warnings } = await run('x = randn(64)', '(x + 1, 0 * x[:2])', '(1 + x, 0 * x[:2])');
  expect([output.verdict, warnings[0]?.message]).toEqual([
    'match',
    expect.stringContaining('`result[1]`, zeros'),
  ]);
});

test('a reference that refuses other inputs leaves the tolerance of the type', async () => {
  const setup = 'x = randn(64); first = float(x.double().sum())';
  const picky = (factor: number) => `[x * ${factor}][int(float(x.double().sum()) != first)]`;
  expect((await run(setup, 'x * 2.00001', picky(2))).output.verdict).toBe('match');
  expect((await run(setup, 'x * 2.01', picky(2))).output.verdict).toBe('mismatch');
});
