import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Bench } from './bench';
import { pathWithoutCompilers } from './processes';
import { kernelNamed, STAND_IN_SETTINGS } from './standIn';

// Those of the npm that runs the tests would steer this one.
const ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(?!config_(?:registry|cache))/.test(name)),
);

export const run = (command: string, args: string[], cwd: string, more: NodeJS.ProcessEnv = {}) =>
  execFileSync(command, args, { cwd, env: { ...ENVIRONMENT, ...more }, encoding: 'utf8', stdio: 'pipe' });

/** Installs the command line, checks that it benchmarks with no C++ compiler on PATH, and gives its dist/. */
export function expectToInstall(bench: Bench, source: string, building: NodeJS.ProcessEnv = {}): string {
  const folder = join(bench.folder, 'installed');
  bench.write('installed/package.json', '{}');
  run('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', source], folder, building);
  const { toolkitPath, sanitizerPath } = STAND_IN_SETTINGS;
  const kernel = bench.write('k.cu', kernelNamed('plain'));
  const args = ['run', kernel, '--toolkit', toolkitPath, '--sanitizer', sanitizerPath];
  const env = { ...bench.environment, PATH: pathWithoutCompilers(bench.folder) };
  expect(
    spawnSync(join(folder, 'node_modules/.bin/kernel-lens'), args, { cwd: folder, env, encoding: 'utf8' }),
  ).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^plain [^]*Time +20.0 µs[^]*Memcheck is clean/),
  });
  return join(folder, 'node_modules/kernel-lens/dist');
}
