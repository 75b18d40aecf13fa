import { expect, test, vi } from 'vitest';
import type * as vscode from 'vscode';
import type { Address } from '../../extension/core/protocol/panel';
import type { Result } from '../../extension/core/result/result';
import { Lenses } from '../../extension/editor/lenses';
import { Results } from '../../extension/editor/results';

const { fire, visibleTextEditors } = vi.hoisted(() => ({
  fire: vi.fn(),
  visibleTextEditors: [] as unknown[],
}));

vi.mock('vscode', () => ({
  EventEmitter: class {
    fire = fire;
  },
  window: { visibleTextEditors },
  Range: class {},
  CodeLens: class {
    constructor(
      readonly range: unknown,
      readonly command: unknown,
    ) {}
  },
  languages: {
    match: (filters: vscode.DocumentFilter[], { languageId }: vscode.TextDocument) =>
      Number(filters.some(({ language }) => language === languageId)),
  },
  workspace: {
    textDocuments: [],
    onDidChangeTextDocument: () => undefined,
    getWorkspaceFolder: () => undefined,
    getConfiguration: () => ({ get: () => undefined, inspect: () => undefined }),
  },
}));

const KERNELS = 100;
const BUDGET_MS = 50;

// About eight tokens to a line, as in real files.
const TAP =
  '    // One tap.\n    if (i + k >= 0 && i + k < n) {\n      sum += in[i + k] * (T)0.2f;\n    }\n\n';
const kernel = (i: number) => `// @bench n = 1 << 20; block = sweep(128, 256)
// @bench blur${i}<float><<<cdiv(n, block), block>>>(n, rand(n), empty(n))
template <typename T>
__global__ void __launch_bounds__(256) blur${i}(int n, const T* __restrict__ in, T* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  T sum = 0;
#pragma unroll
  for (int k = -2; k <= 2; k++) {
${TAP.repeat(7)}  }
  out[i] = sum;
}

void launch${i}(int n, const float* in, float* out) {
  blur${i}<float><<<(n + 255) / 256, 256>>>(n, in, out);
}
`;
const TEXT = Array.from({ length: KERNELS }, (_, i) => kernel(i)).join('');

function documentOf(text: string, languageId: string) {
  const uri = { path: '/none/large', fsPath: '/none/large', toString: () => 'file:///none/large' };
  return { uri, languageId, version: 1, getText: vi.fn(() => text) };
}

function provide(document: ReturnType<typeof documentOf>, hasResults = false): vscode.CodeLens[] {
  const entry = { fingerprint: '', sweep: { headline: '', brief: '20 µs', tone: 'good' } };
  const results = { get: () => (hasResults ? entry : undefined) } as unknown as Results;
  const lenses = new Lenses(results, { has: () => false });
  return lenses.provideCodeLenses(document as unknown as vscode.TextDocument);
}

test.each([
  ['no results', false, 4],
  ['a result for every kernel', true, 5],
])('after an edit, lenses for 5,000 lines with %s take under 50 ms', (_, hasResults, lensesEach) => {
  expect(TEXT.split('\n').length).toBeGreaterThan(5000);
  // The first rounds warm it up, and other tests may disturb any of them.
  let fastestMs = Infinity;
  for (let i = 0; i < 100 && fastestMs >= BUDGET_MS; i++) {
    const document = documentOf(TEXT.replace('sum = 0', `sum = ${i}`), 'cuda-cpp');
    const start = performance.now();
    expect(provide(document, hasResults).length).toBe(KERNELS * lensesEach);
    fastestMs = Math.min(fastestMs, performance.now() - start);
  }
  expect(fastestMs).toBeLessThan(BUDGET_MS);
});

test('a C++ file has lenses only if it defines a kernel, and is otherwise searched once for each edit', () => {
  expect(provide(documentOf(kernel(0), 'cpp'))).toHaveLength(4);
  const ordinary = documentOf('int main() {}', 'cpp');
  expect([provide(ordinary), provide(ordinary)]).toEqual([[], []]);
  expect(ordinary.getText).toHaveBeenCalledOnce();
});

test('a refresh does not put off the first lenses, and reaches them once they show', () => {
  const lenses = new Lenses({ get: () => undefined } as unknown as Results, { has: () => false });
  const document = documentOf('int main() {}', 'cpp');
  visibleTextEditors.push({ document });
  lenses.refresh();
  expect(fire).not.toHaveBeenCalled();
  lenses.provideCodeLenses(document as unknown as vscode.TextDocument);
  lenses.refresh();
  expect(fire).toHaveBeenCalledOnce();
});

test('a kernel that a cancelled Benchmark All did not reach gets its earlier result back', () => {
  const results = new Results();
  const resultOf = (message: string) => ({ result: { message } as Result });
  const [reached, skipped, rerun] = ['reached', 'skipped', 'rerun'].map((kernel) => {
    const address = { uri: 'file:///k.cu', kernel } as Address;
    const earlier = results.begin(address, 'old');
    results.update(earlier, resultOf('earlier'));
    return { address, earlier, begun: results.begin(address, 'new') };
  });
  results.update(reached!.begun, resultOf('later'));
  results.begin(rerun!.address, 'newest');

  const all = [reached!, skipped!, rerun!];
  for (const { earlier, begun } of all) results.putBack(earlier, begun);
  expect(all.map(({ address }) => results.get(address))).toMatchObject([
    { fingerprint: 'new', ...resultOf('later') },
    { fingerprint: 'old', ...resultOf('earlier') },
    { fingerprint: 'newest' },
  ]);
});
