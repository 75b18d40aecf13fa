// Kernels as libraries have them: wrappers in other files, typed pointers, and tests that reach them.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { ADD_WRAPPER, addKernel, annotation, IMPORTS } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const folder = join(bench.folder, 'project');
const write = (path: string, text: string) => bench.write(`project/${path}`, text);
const SMALL = { folder, set: ['n=8'] };
write('.git/HEAD', '');
write('src/lib/__init__.py', '');
const kernelText = (sum?: string) => IMPORTS + annotation('reference = x + y') + addKernel(sum);
const kernel = write('src/lib/kernels.py', kernelText());
const wrapper = write('src/lib/ops.py', `${IMPORTS}from .kernels import add_kernel\n${ADD_WRAPPER}`);
// This script is nearer to the kernel by its name, but importing it would run it.
write(
  'src/lib/demo.py',
  `${IMPORTS}from .kernels import add_kernel\n${ADD_WRAPPER}y = add(*torch.rand(2, 8, device="cuda"))\n`,
);
const tests = write(
  'tests/test_ops.py',
  `import pytest, torch
from lib.ops import add
open("${folder}/ran", "w").close()

@pytest.mark.parametrize("n", [3, 9000, 700, 200])
def test_add(n):
    if n == 9000:
        pytest.skip("It needs another GPU.")
    add(torch.rand(n, device="cuda"), torch.rand(n, device="cuda"))
`,
);

test('a wrapper in another file gives the launch, and follows edits to the kernel and to itself', async () => {
  const { inference, output, launch, message } = await bench.run(kernel, { ...SMALL, set: ['n=16'] });
  expect([inference?.site?.file, output.verdict, launch?.grid], message).toEqual([
    wrapper,
    'match',
    [2, 1, 1],
  ]);

  const edited = await bench.run(kernel, { ...SMALL, unsaved: { [kernel]: kernelText('a - b') } });
  expect(edited.output.verdict).toBe('mismatch');

  const renamed = `${IMPORTS}from .kernels import add_kernel\n${ADD_WRAPPER.replace('def add', 'def plus')}`;
  const moved = await bench.run(kernel, { ...SMALL, unsaved: { [wrapper]: renamed } });
  expect([moved.output.verdict, moved.inference?.annotation]).toEqual([
    'match',
    expect.stringContaining('plus('),
  ]);
});

test('a test is offered beside the guess and is not run, and its command takes the largest case that runs', async () => {
  const { status, message, offers = [] } = await bench.run(kernel, SMALL);
  expect([status, offers], message).toMatchObject(['ok', [{ kind: 'caller', file: tests, wrapper: 'add' }]]);
  expect(existsSync(join(folder, 'ran'))).toBe(false);

  const words = offers.flatMap((offer) => ('command' in offer ? offer.command : []));
  const taken = await bench.run(kernel, { folder, command: { words, folder, launch: 1 } });
  expect([taken.launch?.origin, taken.launch?.grid, taken.offers], taken.message).toEqual([
    'captured',
    [6, 1, 1],
    undefined,
  ]);
});

test('an edit that makes the kernel unpack bits changes the type that is guessed', async () => {
  const typeIn = async (sum: string) => {
    const { launch, message } = await bench.runPython(IMPORTS + addKernel(sum) + ADD_WRAPPER, {
      set: ['n=8'],
    });
    return launch?.arguments[0]?.value ?? message;
  };
  expect([await typeIn('a + b'), await typeIn('(a >> 4) + b')]).toEqual(['float32[8, 8]', 'uint8[8, 8]']);
});

const segments = (bounds: string) => `${IMPORTS}
@triton.jit
def fill(bounds, out):
    b = tl.program_id(0)
    i, end = ${bounds}
    while i < end:
        tl.store(out + i, b)
        i += 1

def owners(edges, total):
    fill[(len(edges) - 1,)](edges, torch.empty(total, device="cuda"))
`;

test('offsets are made to ascend, and the lengths of loops are not guessed', async () => {
  const filled = await bench.runPython(segments('tl.load(bounds + b), tl.load(bounds + b + 1)'), {
    set: ['n=512'],
  });
  expect([filled.status, filled.launch?.grid], filled.message).toEqual(['ok', [2, 1, 1]]);
  const { status, message } = await bench.runPython(segments('0, tl.load(bounds + b)'));
  expect([status, message]).toEqual(['needs-launch', expect.stringContaining('The contents of `edges`')]);
});

const attention = (sizes: string) => `${IMPORTS}
@triton.jit
def mix(q, out, T, H, K: tl.constexpr):
    tl.store(out + tl.arange(0, K), tl.load(q + tl.arange(0, K)))

def attend(q):
    ${sizes}
    mix[(1,)](q, torch.empty_like(q), T, H, K)
`;

test.each([
  ['B, T, H, K, V = *q.shape, q.shape[-1]', '(4, n, 8, 64,'],
  ['T, H, K = q.size(1), q.size(2), q.size(3)', '(4, n, 8, 64,'],
  ['B, H, T, K = q.shape', '(4, 8, n, 64,'],
  ['T, H, K = 8, len(q.flatten()), 64', 'no real input'],
])('the length and the heads are not swapped where the wrapper has `%s`', async (sizes, expected) => {
  const { inference } = await bench.runPython(attention(sizes), { set: ['n=8'] });
  expect(inference?.annotation ?? inference?.reason).toContain(expected);
});
