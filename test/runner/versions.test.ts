// A Python, PyTorch or Triton that is too old is refused by name. Each is the real one, with an older number.
import { dirname } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parseSettings } from '../../extension/core/settings';
import { examinePython } from '../../extension/engine/backends/python/interpreter';
import { addFile, annotation, twoVectors } from '../support/python';
import { STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const benches: ReturnType<typeof standInBench>[] = [];
afterAll(() => Promise.all(benches.map((bench) => bench.dispose())));

function benchWith(files: Record<string, string>) {
  const bench = standInBench({ arch: 'sm_90' });
  benches.push(bench);
  for (const [name, text] of Object.entries(files)) bench.write(`site/${name}`, text);
  bench.environment.PYTHONPATH = dirname(bench.write('site/empty', ''));
  return bench;
}

const metadata = (name: string, version: string) => ({
  [`${name}-${version}.dist-info/METADATA`]: `Name: ${name}\nVersion: ${version}\n`,
});
const KERNEL = addFile([twoVectors(256), 'add(x, y)']);
const OLD_TRITON = {
  ...metadata('triton', '3.0.0'),
  'sitecustomize.py': 'import triton\ntriton.__version__ = "3.0.0"\n',
};

test.each([
  [
    'Python 3.9',
    'Python 3.8.20',
    {
      'sitecustomize.py': `import platform, sys
sys.version, sys.version_info, platform.python_version = "3.8.20 (default)", (3, 8, 20), lambda: "3.8.20"
`,
    },
  ],
  [
    'PyTorch 2.4',
    'PyTorch 2.3.1+cu121',
    { ...metadata('torch', '2.3.1+cu121'), 'torch.py': '__version__ = "2.3.1+cu121"\n' },
  ],
  ['Triton 3.1', 'Triton 3.0.0', OLD_TRITON],
])('a run and the doctor both ask for %s in place of %s', async (needed, found, files) => {
  const bench = benchWith(files);
  const cause = `Kernel Lens needs ${needed} or later, and ${STAND_IN_SETTINGS.pythonPath} has ${found}.`;
  const { problem } = await bench.runPython(KERNEL, { inspectOnly: true });
  expect(problem, bench.log).toMatchObject({ kind: 'machine', cause });
  await expect(
    examinePython(parseSettings(STAND_IN_SETTINGS), bench.folder, bench.environment),
  ).rejects.toMatchObject({ problem: { cause } });
});

test("PyTorch's operators are counted beside a Triton that is too old", async () => {
  const text = `import torch\n${annotation(twoVectors(256), 'f(x, y)')}def f(x, y):\n    return x + y\n`;
  const { roofline, message } = await benchWith(OLD_TRITON).runPython(text, { inspectOnly: true });
  expect(roofline?.work.bytes, message).toBe(12 * 256);
});

test('version 2.10 of PyTorch counts as later than 2.4', async () => {
  const { folder, environment } = benchWith(metadata('torch', '2.10.0'));
  expect(await examinePython(parseSettings(STAND_IN_SETTINGS), folder, environment)).toContain(
    'PyTorch 2.10.0',
  );
});
