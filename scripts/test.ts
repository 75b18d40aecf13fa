// Sets up what it can inside the checkout, builds, and runs the tests that need no GPU.
// With --no-skips, a test that cannot run is a failure. Other arguments go to Vitest.
import { copyFileSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildAll } from './building';
import { findCuptiHeaders } from './nativeBuild';
import { main, ROOT, run } from './project';
import { setUpTool, TOOLS } from './tools';

const REPORT = join(ROOT, 'build/test-report.json');

function buildStandIns(headers: string): void {
  const folder = join(ROOT, 'build/stand-in');
  mkdirSync(folder, { recursive: true });
  const includes = [headers, findCuptiHeaders(headers) ?? headers].flatMap((path) => ['-idirafter', path]);
  const build = (name: string, version: number, ...more: string[]): void => {
    const files = [`test/stand-in/${name}.cpp`, '-o', join(folder, `${name}.so.${version}`)];
    const args = [
      '-std=c++17',
      '-O2',
      '-shared',
      '-fPIC',
      `-Wl,-soname,${name}.so.${version}`,
      ...includes,
      ...files,
      ...more,
    ];
    if (run(process.env.CXX ?? 'g++', args) !== 0) throw new Error(`The stand-in ${name} failed to build.`);
  };
  build('libcuda', 1);
  build('libnvidia-ml', 1);
  build('libcupti', 13, `-L${folder}`, '-l:libcuda.so.1');
  build('libcudart', 13, `-L${folder}`, '-l:libcuda.so.1');
  build('libcublas', 13, `-L${folder}`, '-l:libcuda.so.1');
  // The linker needs this name to build the tests' programs.
  copyFileSync(join(folder, 'libcuda.so.1'), join(folder, 'libcuda.so'));
  // Provide both versions, so that no real CUPTI is a better match, whichever CUDA the stand-in driver
  // claims.
  copyFileSync(join(folder, 'libcupti.so.13'), join(folder, 'libcupti.so.12'));
}

main(async () => {
  const forbidsSkips = process.argv.includes('--no-skips');
  for (const tool of TOOLS) setUpTool(tool);
  // This is imported late, because it looks for the tools that have just been set up.
  const { remedies, toolchain } = await import('./requirements');
  await buildAll();
  if (remedies.engine.length === 0) buildStandIns(toolchain.headers ?? '');

  const suites = Object.entries(remedies);
  const projects = ['unit', ...suites.filter(([, missing]) => missing.length === 0).map(([name]) => name)];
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
