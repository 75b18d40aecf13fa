// Sets up what it can inside the checkout, builds, and runs the tests that need no GPU.
// With --no-skips, a test that cannot run is a failure. Other arguments go to Vitest.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildAll } from './building';
import { buildStandIns } from './nativeBuild';
import { main, ROOT, run } from './project';
import { setUpTool, TOOLS } from './tools';

const REPORT = join(ROOT, 'build/test-report.json');

main(async () => {
  const forbidsSkips = process.argv.includes('--no-skips');
  for (const tool of TOOLS) setUpTool(tool);
  // This is imported late, because it looks for the tools that have just been set up.
  const { remedies, toolchain } = await import('./requirements');
  await buildAll();
  if (remedies.engine.length === 0) buildStandIns(toolchain.headers);

  const suites = Object.entries(remedies);
  const projects = [
    'unit',
    'unitMocking',
    ...suites.filter(([, missing]) => missing.length === 0).map(([name]) => name),
  ];
  const status = run(process.execPath, [
    join(ROOT, 'node_modules/vitest/vitest.mjs'),
    'run',
    ...projects.map((name) => `--project=${name}`),
    ...['--reporter=verbose', '--reporter=json', `--outputFile.json=${REPORT}`],
    ...process.argv.slice(2).filter((argument) => argument !== '--no-skips'),
  ]);

  const skipped = suites.filter(([, missing]) => missing.length > 0);
  for (const [name, missing] of skipped)
    console.log(`Skipped the ${name} tests. To run them: ${missing.join('; ')}.`);
  if (status !== 0) return status;
  const report = JSON.parse(readFileSync(REPORT, 'utf8')) as Record<
    'numPassedTests' | 'numFailedTests' | 'numPendingTests',
    number
  >;
  console.log(
    `${report.numPassedTests} passed, ${report.numFailedTests} failed, ${report.numPendingTests} skipped`,
  );
  if (!forbidsSkips || (skipped.length === 0 && report.numPendingTests === 0)) return 0;
  console.error('Skips are forbidden by --no-skips.');
  return 1;
});
