// The suites that need no settings of their own share a window, since each takes over 10 s to open.
import { afterAll, beforeAll, beforeEach, describe } from 'vitest';
import { kernelNamed, STAND_IN_EDITOR_SETTINGS, STAND_IN_ENVIRONMENT } from '../support/standIn';
import { editor } from './window/editor';

beforeAll(async () => {
  await editor.start({
    files: { 'first.cu': kernelNamed('plain') },
    settings: STAND_IN_EDITOR_SETTINGS,
    environment: STAND_IN_ENVIRONMENT,
  });
  await editor.showProblems();
});
beforeEach(({ onTestFailed, task }) => onTestFailed(() => editor.explain(task.name)));
afterAll(() => editor.stop());

describe.each([
  'inference',
  'staleness',
  'capture',
  'sweeps',
  'python',
  'benchmark',
  'keyboard',
  'kernelsView',
])('%s', async (suite) => {
  await import(`./window/${suite}.ts`);
});
