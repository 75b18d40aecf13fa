// Python pairs that look right and are wrong, or look wrong and are right. The stand-in and the GPU run them.
import { expect } from 'vitest';
import type { Output } from '../../extension/core/result/output';
import type { Result } from '../../extension/core/result/result';
import { annotation } from './python';

export interface DisguisedPair {
  readonly name: string;
  readonly verdict: Output['verdict'];
  /** A part of the warning that gives the reason. Without it, there is no warning about the output. */
  readonly reason: string | undefined;
  readonly text: string;
  /** Whether the GPU's tests run it too. They have time for only a few. */
  readonly isForGpu: boolean;
}

const DEFINITIONS = `import itertools
import torch
import torch.nn.functional as F
def randn(*shape):
    return torch.randn(*shape, device="cuda")
def zeros(*shape):
    return torch.zeros(*shape, device="cuda")
def adam(p, g, m, v, step):
    m.lerp_(g, 0.1), v.lerp_(g * g, 0.001)
    p.sub_(0.01 * (m / (1 - 0.9**step)) / ((v / (1 - 0.999**step)).sqrt() + 1e-8))
STEP = 0
def next_step():
    global STEP
    STEP += 1
    return STEP
class Counter:
    def __init__(self):
        self.steps = 0
    def __call__(self):
        self.steps += 1
        return self.steps
def torch_adam(p, g):
    p.grad = g
    return torch.optim.Adam([p], lr=0.01)
def into(out, values):
    out.copy_(values)
def fill_all(out, values):
    out.fill_(7)[: len(values)] = values
def norms():
    return [torch.nn.LayerNorm(64, device="cuda") for _ in range(2)]
def stack():
    torch.manual_seed(0)
    return torch.nn.Sequential(*norms(), torch.nn.Linear(64, 64, device="cuda"), *norms())
`;

const ADAM =
  'p, g, m = (randn(4096) for _ in range(3)); v = 1 + randn(4096).abs(); mine, theirs = Counter(), Counter()';
const COUNTING = 'adam(p, g, m, v, theirs())';
const PADDED = 'x = randn(1000); out = torch.empty(1024, device="cuda")';
const ROWS = 'x = randn(30, 50); out = zeros(32, 64)';
const GEMM = 'a, b = randn(32, 32), randn(32, 32); c = zeros(32, 32)';
const NORM = 'x = randn(8, 64); mine, theirs = norms()';
const MASKED = 'x = randn(8, 64); keep = torch.ones_like(x, dtype=torch.bool)';
const TABLE = 'x = randn(16, 8); i = torch.arange(16, device="cuda")';
const LOSS = 'x = randn(256, 500).bfloat16(); y = torch.randint(500, (256,), device="cuda")';
const CONVOLUTION = 'x = randn(2, 32, 16, 16); w = randn(32, 32, 3, 3) / 17';
const EXACT_GELU = 'F.gelu(F.conv2d(x, w))';
const IN_DOUBLE = 'F.conv2d(x.double(), w.double()).float()';

type Row = [
  name: string,
  setup: string,
  call: string,
  reference: string,
  verdict: Output['verdict'],
  reason?: string,
];

const FOR_GPU: Row[] = [
  [
    'a step that the reference counts in a global',
    ADAM,
    'adam(p, g, m, v, 1)',
    'adam(p, g, m, v, next_step())',
    'match',
  ],
  ['steps that each side counts in an object', ADAM, 'adam(p, g, m, v, mine())', COUNTING, 'match'],
  ['a buffer with untouched padding', PADDED, 'into(out[:1000], 2 * x)', 'x + x', 'match'],
  ['a buffer with padded rows', ROWS, 'into(out[:30, :50], 2 * x)', 'x + x', 'match'],
  [
    'padding that only the call writes',
    PADDED,
    'fill_all(out, 2 * x)',
    'into(out[:1000], x + x)',
    'unchecked',
    'does not write',
  ],
  [
    'an addend of zeros that is ignored',
    GEMM,
    '(a @ b, c)[0]',
    'torch.addmm(c, a, b)',
    'mismatch',
    'It ignores `c`',
  ],
  ['a norm with new weights', NORM, 'mine(x)', 'theirs(x)', 'match'],
  [
    'a mask of all True that is ignored',
    MASKED,
    '(x.softmax(1), keep)[0]',
    'x.masked_fill(~keep, -1e4).softmax(1)',
    'mismatch',
    'It ignores `keep`',
  ],
  ['a table that counts up and is ignored', TABLE, '(x + 1, i)[0]', 'x[i] + 1', 'mismatch', 'It ignores `i`'],
  [
    'a sum into zeros that the reference overwrites',
    GEMM,
    'c.addmm_(a, b)',
    'torch.mm(a, b, out=c)',
    'match',
    'It relies on what `c` holds',
  ],
  [
    'a mean loss in bf16 that lacks a row',
    LOSS,
    'F.cross_entropy(x[1:], y[1:])',
    'F.cross_entropy(x, y)',
    'unchecked',
    'only 1 value of 16 bits',
  ],
  [
    'the tanh form of GELU behind a TF32 convolution',
    CONVOLUTION,
    'F.gelu(F.conv2d(x, w), approximate="tanh")',
    EXACT_GELU,
    'mismatch',
    'made exact',
  ],
  ['the exact form behind an exact one', CONVOLUTION, `F.gelu(${IN_DOUBLE})`, EXACT_GELU, 'match'],
];

const FACTORS = `${GEMM}; alpha = 1.0; beta = 0.0`;
const ADDMM = 'torch.addmm(c, a, b, alpha=alpha, beta=beta)';
const DROPOUT = 'x = randn(4096); p = 0.0';

const OTHERS: Row[] = [
  ['factors of 1 and 0 that are used', FACTORS, 'alpha * (a @ b) + beta * c', ADDMM, 'match'],
  [
    'a factor of 0 that is ignored',
    FACTORS,
    '(alpha * (a @ b), beta, c)[0]',
    ADDMM,
    'mismatch',
    'It ignores `beta`',
  ],
  [
    'a factor of 0 that is ignored beside an empty addend',
    `${FACTORS}; d = torch.empty_like(c)`,
    '(torch.mm(a, b, out=d), beta)[0]',
    'd.addmm_(a, b, beta=beta)',
    'mismatch',
    'It ignores `beta`',
  ],
  [
    'a whole factor that is ignored',
    `${GEMM}; s = 1`,
    '(a @ b, s)[0]',
    'a @ b * s',
    'mismatch',
    'It ignores `s`',
  ],
  [
    'a dimension and a flag',
    `${GEMM}; d = 1; f = 0`,
    'a.sum(d) * (2 if f == 1 else 1)',
    'a.sum(d) * (2 if f else 1)',
    'match',
  ],
  [
    'one factor applied to both terms',
    FACTORS,
    'alpha * (a @ b + beta * c)',
    ADDMM,
    'unchecked',
    '`alpha = 1`',
  ],
  [
    'a factor that the reference lacks',
    FACTORS,
    'alpha * (a @ b)',
    'a @ b',
    'match',
    'holds only for `alpha = 1`',
  ],
  ['a factor that only the reference has', FACTORS, 'a @ b', ADDMM, 'match'],
  [
    'a factor that the set-up has applied',
    `${FACTORS}; scale = 2 * alpha`,
    '(a * scale, alpha)[0]',
    '2 * alpha * a',
    'unchecked',
    "the kernel's does not",
  ],
  [
    'a dropout of 0 with random numbers of its own',
    DROPOUT,
    'x * (x.flip(0).sin().abs() >= p) / (1 - p)',
    'F.dropout(x, p)',
    'match',
    'holds only for `p = 0`',
  ],
  [
    'a count whose steps would widen the tolerance',
    'x = randn(4096); count = itertools.count(); factor = lambda n: 1 if n < 3 else 2 + n % 2 / 100',
    'x * 2.005',
    'x * factor(next(count))',
    'unchecked',
    'cannot be restored',
  ],
  [
    'an error beside written padding that only the measured tolerance shows',
    PADDED,
    'fill_all(out, 2 * x + 3.2e-4 * x * (x == x.max()))',
    'into(out[:1000], x + x)',
    'mismatch',
  ],
  ['steps that both count in one object', ADAM, 'adam(p, g, m, v, theirs())', COUNTING, 'match'],
  [
    "a first step against PyTorch's Adam",
    'p, g = randn(4096), randn(4096); m, v = zeros(4096), zeros(4096); q = p.clone(); opt = torch_adam(q, g)',
    'adam(p, g, m, v, 1); output = p',
    '(opt.step(), q)[1]',
    'match',
  ],
  [
    'a call at another step',
    ADAM,
    'adam(p, g, m, v, 5)',
    COUNTING,
    'unchecked',
    'at another step, or is wrong',
  ],
  [
    'a call that is right only in its first step',
    ADAM,
    'adam(p, g, m, v, min(mine(), 1))',
    COUNTING,
    'unchecked',
    'at another step, or is wrong',
  ],
  [
    'a call that stops working after some steps',
    ADAM,
    '(lambda step: step < 9 and adam(p, g, m, v, step) or None)(mine())',
    COUNTING,
    'unchecked',
    'do less work',
  ],
  [
    'a count that cannot be restored',
    `${ADAM}; count = itertools.count(1)`,
    'adam(p, g, m, v, 1)',
    'adam(p, g, m, v, next(count))',
    'unchecked',
    'cannot be restored',
  ],
  ['a wrong call beside a count that changes nothing', ADAM, 'p * 3', '(theirs(), p * 2)[1]', 'mismatch'],
  ['a wrong value in a padded buffer', PADDED, 'into(out[:1000], 3 * x)', 'x + x', 'mismatch'],
  [
    'a padded buffer whose last value is missing',
    PADDED,
    'into(out[:999], 2 * x[:999])',
    'x + x',
    'mismatch',
  ],
  [
    'a buffer with a border',
    'x = randn(30, 30); out = torch.empty(32, 32, device="cuda")',
    'into(out[1:-1, 1:-1], 2 * x)',
    'x + x',
    'match',
  ],
  [
    'a buffer whose padding is filled',
    PADDED,
    'fill_all(out, 2 * x)',
    'x + x',
    'match',
    'Nothing was compared with `out beyond [1000]`',
  ],
  ["the reference's padded buffer", PADDED, '2 * x', 'into(out[:1000], x + x)', 'match'],
  [
    'a result that is returned with its padding',
    PADDED,
    'F.pad(2 * x, (0, 24))',
    'x + x',
    'unchecked',
    '`result beyond [1000]`',
  ],
  [
    'a wrong value beside written padding',
    PADDED,
    'fill_all(out, 3 * x)',
    'into(out[:1000], x + x)',
    'mismatch',
  ],
  [
    'a write into the zeros of a sparse result',
    'x = randn(8); out = zeros(16, 8)',
    'into(out[3:5], x)',
    'into(out[3], x)',
    'mismatch',
  ],
  ['an addend of zeros that is used', GEMM, 'a @ b + c', 'torch.addmm(c, a, b)', 'match'],
  [
    'an addend that is overwritten, behind a ReLU',
    GEMM,
    'into(c, (a @ b).relu())',
    'into(c, (a @ b + c).relu())',
    'unchecked',
    'depends on what `c` holds',
  ],
  ['an addend that only the call uses', GEMM, 'a @ b + c', 'a @ b', 'match'],
  [
    'an addend that is overwritten',
    GEMM,
    'torch.mm(a, b, out=c)',
    'c.addmm_(a, b, beta=0.5)',
    'unchecked',
    'depends on what `c` holds',
  ],
  [
    'a single scale of 1 that is ignored',
    'x = randn(64); scale = 1 + zeros(())',
    '(x + 1, scale)[0]',
    'x * scale + 1',
    'mismatch',
    'It ignores `scale`',
  ],
  [
    "a norm that ignores its module's bias",
    NORM,
    'F.layer_norm(x, (64,), mine.weight)',
    'theirs(x)',
    'mismatch',
    'It ignores `mine.bias`',
  ],
  [
    'a weight under another name that is ignored',
    `${NORM}; w = 1 + zeros(64)`,
    '(F.layer_norm(x, (64,)), w)[0]',
    'theirs(x)',
    'mismatch',
    'It ignores `w`',
  ],
  ['many new norms', 'x = randn(8, 64); mine, theirs = stack(), stack()', 'mine(x)', 'theirs(x)', 'match'],
  [
    'ones that the call takes for a mask',
    'x = randn(64); keep = 1 + zeros(64)',
    'torch.where(keep != 0, x, 0)',
    'x * keep',
    'unchecked',
    'may not be valid',
  ],
  [
    'a mask that is used',
    MASKED,
    'torch.where(keep, x, -1e4).softmax(1)',
    'x.masked_fill(~keep, -1e4).softmax(1)',
    'match',
  ],
  ['a table that is used', TABLE, 'x.index_select(0, i)', 'x[i]', 'match'],
  [
    'a table that is used to scatter',
    TABLE,
    'torch.zeros_like(x).index_copy_(0, i, x)',
    'x[i.argsort()]',
    'match',
  ],
  [
    'a loss in bf16 beside other results',
    LOSS,
    '(F.cross_entropy(x[1:], y[1:]), x + 1)',
    '(F.cross_entropy(x, y), x + 1)',
    'unchecked',
    '`result[0]` is only 1 value',
  ],
  [
    'four losses in bf16 that are all 1% too large',
    'x = randn(4, 500).bfloat16(); s = torch.tensor([1, 2, 4, 8], device="cuda")',
    '(1.012 * s * x.float().logsumexp(1)).bfloat16()',
    '(s * x.float().logsumexp(1)).bfloat16()',
    'unchecked',
    'only 4 values',
  ],
  [
    'the same loss in float',
    LOSS,
    'F.cross_entropy(x[8:].float(), y[8:])',
    'F.cross_entropy(x.float(), y)',
    'mismatch',
  ],
  [
    'the tanh form behind an exact convolution',
    CONVOLUTION,
    `F.gelu(${IN_DOUBLE}, approximate="tanh")`,
    EXACT_GELU,
    'mismatch',
    'made exact',
  ],
  [
    'the tanh form behind products that are not seen',
    CONVOLUTION,
    'F.gelu((w.flatten(1)[None, :, :, None] * F.unfold(x, 3)[:, None]).sum(2), approximate="tanh")',
    `${EXACT_GELU}.flatten(2)`,
    'unchecked',
    'cannot be seen',
  ],
];

const pairOf = ([name, setup, call, reference, verdict, reason]: Row, isForGpu: boolean): DisguisedPair => ({
  ...{ name, verdict, reason, isForGpu },
  text: `${DEFINITIONS}${annotation(setup, call, `reference = ${reference}`)}def f(): ...\n`,
});

export const DISGUISED_PAIRS = [
  ...FOR_GPU.map((row) => pairOf(row, true)),
  ...OTHERS.map((row) => pairOf(row, false)),
];

const ABOUT_OUTPUT = /unchecked|differ|neutral|cached|coarse/;

/** A result's verdict and its reasons, in the form of `expectedOf`. */
export const foundIn = ({ output, warnings }: Result): unknown[] => [
  output.verdict,
  ...warnings.filter(({ kind }) => ABOUT_OUTPUT.test(kind)).map(({ message }) => message),
];

export const expectedOf = ({
  verdict,
  reason,
}: {
  verdict: string;
  reason: string | undefined;
}): unknown[] => (reason === undefined ? [verdict] : [verdict, expect.stringContaining(reason)]);
