import { expect, test } from 'vitest';
import { callersOf } from '../../extension/core/capture/callers';
import { groupLaunches, qualifiedNameIn, type RecordedLaunch } from '../../extension/core/capture/launches';
import { bindingsOf, pythonCallersOf } from '../../extension/core/capture/pythonCallers';
import { wrapperOffer } from '../../extension/core/capture/wrapper';
import { indexSource } from '../../extension/core/source/kernels';

const KERNEL = '__global__ void k(Params p) { p.out[p.rows] = p.x[p.shape[0]]; }\n';
const filesOf = (texts: Record<string, string>) =>
  Object.entries(texts).map(([path, text]) => ({ path, text }));

function callIn(host: string): string | undefined {
  const text = KERNEL + host;
  const files = filesOf({ '/k.cu': text });
  const callers = callersOf({ name: 'k', file: '/k.cu' }, files);
  const offer = wrapperOffer(indexSource(text).kernels[0]!, text, callers, files);
  return offer?.kind === 'wrapper'
    ? offer.annotation.replaceAll('\n//  ', '').split('@bench ').at(-1)
    : undefined;
}

test.each([
  [
    'namespace ns { void go(int m, int n, half* a, half* c, int* debug, cudaStream_t s = 0, int more = 1) { k<<<1, 1>>>(); } }',
    'ns::go(n, n, randn(n * n), zeros(n * n), randint(n * n, 0, 2), stream)',
  ],
  [
    `template <int TILE, class T> void go(const T* x, T* out, T factor, int n) { k<<<1, 1>>>(); }
     template <class T> void outer() { constexpr int SIZE = 64; go<SIZE, T>(0, 0, 0, 0); }
     template void outer<double>();`,
    'go<64, double>(randn(n), zeros(n), 1.0f, n)',
  ],
  [
    `struct Base { int rows, unused; long shape[2]; };
     struct Params : Base { const void* x; float* out; };
     void go(const Params& p) { k<<<1, 1>>>(p); }`,
    'go({.rows = n, .shape = {n, n}, .x = (float*)randn(n * n), .out = zeros(n * n)})',
  ],
  [
    `struct Node { void* data; long ne[2]; Node* src[1]; };
     void go(Node* dst) { k<<<dst->src[0]->ne[1], 1>>>({dst->src[0]->data, dst->data}); }`,
    'go({.data = (float*)randn(n * n), .ne = {n, n}, .src = {{.data = (float*)randn(n * n), .ne = {n, n}}}})',
  ],
  ['#define LAUNCH() k<<<1, 1>>>()\nvoid go(float* x, size_t n) { LAUNCH(); }', 'go(zeros(n), n)'],
  ['void inner(at::Tensor x) { k<<<1, 1>>>(); }\nvoid go(bool fast) { inner({}); }', 'go(false)'],
  ['void go(torch::Tensor x) { k<<<1, 1>>>(); }', undefined],
  ['// void go() { k<<<1, 1>>>(); }\nint main() { k<<<1, 1>>>(); }', undefined],
])('the wrapper in %s is offered as %s', (host, call) => {
  expect(callIn(host)).toBe(call);
});

test("a Python test is found through the extension's export and the package's own functions", () => {
  const sources = filesOf({
    '/k.cu': `${KERNEL}void launch_k() { k<<<1, 1>>>(); }`,
    '/other.cu': 'static void launch_k() {}\nvoid backward() { launch_k(); }',
    '/api.cpp': `void forward() { launch_k(); }
      PYBIND11_MODULE(ext, m) { m.def("bwd", &backward).def("fwd", &forward); }`,
  });
  const bindings = bindingsOf(callersOf({ name: 'k', file: '/k.cu' }, sources), sources);
  const scripts = filesOf({
    '/pkg/ops.py': 'import ext\ndef scale(x):\n    return ext.fwd(x)\ndef grad(x):\n    return ext.bwd(x)\n',
    '/benchmarks/speed.py': 'import ext\next.fwd(1)\n',
    '/tests/test_grad.py': 'from pkg.ops import grad, scale\ndef test_grad():\n    grad(1)  # not scale(1)\n',
    '/tests/test_ops.py':
      'class TestOps:\n    def test_grad(self):\n        grad(1)\n    def test_scale(self):\n        scale(1)\n',
  });
  expect(pythonCallersOf(bindings, scripts)).toEqual([
    { file: '/tests/test_ops.py', isTest: true, test: 'TestOps::test_scale', binding: 'fwd' },
    { file: '/benchmarks/speed.py', isTest: false, test: undefined, binding: 'fwd' },
  ]);
});

const launch = (blocks: number, durationUs: number, startUs = 0): RecordedLaunch => ({
  signature: 'void ns::k<float, 4>(float*)',
  grid: [blocks, 1, 1],
  block: [32, 1, 1],
  startUs,
  durationUs,
});

test('launches of one shape are kept apart by their time, and the costliest group comes first', () => {
  const groups = groupLaunches([[launch(1, 2), launch(8, 30), launch(8, 500), launch(1, 5), launch(8, 520)]]);
  expect(groups.map(({ number, count, totalUs }) => [number, count, totalUs])).toEqual([
    [3, 2, 1020],
    [2, 1, 30],
    [1, 2, 7],
  ]);
  expect(groups[0]?.instance).toBe('ns::k<float, 4>');
});

test('a launch has no number if an earlier process would be captured at it', () => {
  const groups = groupLaunches([[launch(4, 30, 100), launch(2, 20, 200)], [launch(1, 10, 0)]]);
  expect(groups.map(({ number }) => number)).toEqual([undefined, 2, 1]);
});

test.each([
  ['plain', 'plain'],
  ['void a::(anonymous namespace)::k<B<int>, (C)2>(void (*)(int))', 'a::k'],
])('%s is known as %s', (signature, name) => {
  expect(qualifiedNameIn(signature)).toBe(name);
});
