import { expect, test } from 'vitest';
import { tritonCallersOf } from '../../extension/core/capture/tritonCallers';
import { outlineOf } from '../../extension/core/python/outline';

const KERNELS = `
@triton.jit
def scan_fwd(x): pass
@triton.jit
def scan_bwd(x): pass

class Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        scan_fwd[(1,)](x)
    @staticmethod
    def backward(ctx, dy):
        scan_bwd[(1,)](dy)

def scan(x):
    return Scan.apply(x)
prefix_sum = scan
`;

async function callersOf(name: string, others: Record<string, string>) {
  const texts = { 'lib/ops/scan.py': KERNELS, ...others };
  // The project lies in a folder whose name would make every file a test.
  const files = Object.entries(texts).map(([path, text]) => ({ path: `/tests/${path}`, text }));
  const kernel = { name, file: '/tests/lib/ops/scan.py' };
  const found = await tritonCallersOf(kernel, files, '/tests', async ({ text }) => outlineOf(text));
  const short = (path: string) => path.slice('/tests/'.length);
  return {
    wrapperFiles: found.wrapperFiles.map(short),
    programs: found.programs.map(({ file, tests }) => [short(file), ...tests].join(' ')),
  };
}

test.each([
  ['from lib.ops.scan import scan', 'scan(x)'],
  ['from lib.ops.scan import (\n    other,\n    prefix_sum as total,\n)', 'total(x)'],
  ['from lib.ops import scan as module', 'module.scan(x)'],
  ['import lib.ops.scan', 'lib.ops.scan.Scan.apply(x)'],
  ['from lib import cumsum', 'cumsum(x)'],
  ['import lib as l', 'l.cumsum(x)'],
])('a test is found through `%s`', async (imported, call) => {
  const { programs } = await callersOf('scan_fwd', {
    'lib/ops/__init__.py': 'from .scan import *',
    'lib/__init__.py': 'from .ops import prefix_sum as cumsum',
    'test_it.py': `${imported}\ndef test_other(): pass\ndef test_it(x):\n    ${call}\n`,
  });
  expect(programs).toEqual(['test_it.py test_it']);
});

test('a namesake, a mention, a keyword argument and a skipped test are not callers', async () => {
  const imported = 'from lib.ops.scan import scan\n';
  const { programs } = await callersOf('scan_fwd', {
    'lib/cpu/scan.py': 'def scan(x): pass',
    'test_namesake.py': 'from lib.cpu.scan import scan\ndef test_it(): scan(1)',
    'test_mention.py': `${imported}def test_it():\n    # scan(1)\n    run("scan(1)", scan=True).scan()`,
    'test_skipped.py': `${imported}@pytest.mark.skip(reason="slow")\ndef test_it(): scan(1)`,
  });
  expect(programs).toEqual([]);
});

test('a backward kernel gets only the tests that start a backward pass', async () => {
  const file = {
    'test_it.py': `from lib.ops.scan import scan
def differentiate(y): y.sum().backward()
def test_forward(x): scan(x)
def test_helped(x): differentiate(scan(x))
class TestGradients:
    def test_grad(self, x):
        torch.autograd.grad(scan(x), x)
`,
  };
  expect((await callersOf('scan_bwd', file)).programs).toEqual([
    'test_it.py test_helped TestGradients::test_grad',
  ]);
  expect((await callersOf('scan_fwd', file)).programs[0]).toContain('test_forward');
});

test("the kernel's own test comes before its benchmark, and both before a nearer test of something else", async () => {
  const layer = 'from lib.layer import Layer\n';
  const found = await callersOf('scan_fwd', {
    'lib/layer.py': 'from .ops.scan import scan\nclass Layer:\n    def forward(self, x): return scan(x)',
    'test/test_attention.py': 'from lib.ops.scan import scan\ndef test_it(): scan(1)',
    'benchmarks/shared.py': `${layer}def make(): return Layer()`,
    'benchmarks/bench_scan.py': `${layer}def main(): Layer()(1)\nif __name__ == "__main__":\n    main()`,
    'test/test_scan.py': `${layer}def test_it(): Layer()(1)`,
  });
  expect(found).toEqual({
    wrapperFiles: ['lib/layer.py'],
    programs: ['test/test_scan.py test_it', 'benchmarks/bench_scan.py', 'test/test_attention.py test_it'],
  });
});
