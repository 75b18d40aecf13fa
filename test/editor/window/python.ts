import { beforeAll, expect, test } from 'vitest';
import { addFile, PYTEST, REPORT, twoVectors } from '../../support/python';
import { editor } from './editor';

const LAUNCH = 'add_kernel[(2,)](x, y, out, n, BLOCK=128)';
const CHECKED = addFile([`${twoVectors(256)}; out = torch.empty_like(x)`, LAUNCH, 'reference = x + y']);

beforeAll(() =>
  editor.startOver({
    'add.py': CHECKED,
    'overrun.py': CHECKED.replaceAll('add_kernel', 'write_past_end'),
    'library.py': addFile([])
      .replace('y + i', 'y + i // 2')
      .replace('def add(x, y):', 'def add(x, y):\n    assert len(x) == 300'),
    'test_library.py': PYTEST,
    'report.py': REPORT,
  }),
);

test('a click times a Triton kernel, and an unsaved error becomes a diagnostic', async () => {
  await editor.lens('Benchmark').click();
  await editor.headline(/add_kernel takes 20.0 µs.*the output matches. Memcheck is clean/).waitFor();
  expect(await editor.panel.locator('body').textContent()).toContain('BLOCK = 128, num_warps = 4');

  await editor.goTo(11, 23);
  await editor.page.keyboard.type('oops + ');
  await editor.lens('stale').waitFor();
  await editor.page.keyboard.press('Control+Alt+K');
  await editor.lens('compile error').waitFor();
  expect(await editor.problem('oops').textContent()).toContain('Ln 11');
});

test("memcheck's finding is put on the Python line", async () => {
  await editor.open('overrun.py');
  await editor.lens('Benchmark').click();
  expect(await editor.problem('1 past its 256 elements').textContent()).toContain('Ln 11');
});

test('a kernel that needs a launch gets it from a test', async () => {
  await editor.open('library.py');
  await editor.lens('Benchmark').click();
  await editor.lens('needs a launch').waitFor();
  await editor.lens('Capture').click();
  await editor.page.locator('.quick-input-box input').fill('python -m pytest test_library.py');
  await editor.page.keyboard.press('Enter');
  await editor.headline('add_kernel takes 20.0 µs').waitFor();
  expect(await editor.panel.locator('body').textContent()).toContain('pytest test_library.py');
});

test('a perf_report has a Sweep lens, which runs its providers', async () => {
  await editor.open('report.py');
  await editor.page
    .locator('.monaco-editor[data-uri$="report.py"] .codelens-decoration a', { hasText: 'Sweep' })
    .last()
    .click();
  await editor.headline('provider = triton is best').waitFor();
  expect(await editor.panel.locator('table.points tbody tr').count()).toBe(4);
});
