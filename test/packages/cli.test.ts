import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { NATIVE_FILES, needsOf } from '../../scripts/nativeBuild';
import { DIST, ROOT } from '../../scripts/project';
import { commitAll } from '../support/git';
import { pathWithoutCompilers } from '../support/processes';
import { kernelNamed, STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const PATH = pathWithoutCompilers(bench.folder);
const kernel = bench.write('k.cu', kernelNamed('plain'));
// Those of the npm that runs the tests would steer this one.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(?!config_(?:registry|cache))/.test(name)),
);
const run = (command: string, args: string[], cwd: string) =>
  execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });

function benchmarkWith(source: string, name: string) {
  const folder = join(bench.folder, name);
  bench.write(`${name}/package.json`, '{}');
  run('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', source], folder);
  const { toolkitPath, sanitizerPath } = STAND_IN_SETTINGS;
  const args = ['run', kernel, '--toolkit', toolkitPath, '--sanitizer', sanitizerPath];
  const options = { cwd: folder, env: { ...bench.environment, PATH }, encoding: 'utf8' } as const;
  return spawnSync(join(folder, 'node_modules/.bin/kernel-lens'), args, options);
}

const TIMED = { status: 0, stdout: expect.stringMatching(/plain takes 20.0 µs.*Memcheck is clean/) };

test.each(NATIVE_FILES)('%s needs glibc 2.28 at most, and no other library or folder', (name) => {
  const { glibcMinor, libraries, folders } = needsOf(join(DIST, name));
  expect(glibcMinor).toBeLessThanOrEqual(28);
  expect([
    libraries.filter((each) => !/^(?:lib(?:c|m|dl|pthread|rt)\.|ld-linux)/.test(each)),
    folders,
  ]).toEqual([[], []]);
});

test('the packed command runs outside the checkout, with no C++ compiler on PATH', () => {
  // Packing in place would build dist/ again, under the other tests.
  const { scripts, ...manifest } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const copy = join(bench.folder, 'copy');
  bench.write('copy/package.json', JSON.stringify(manifest));
  run('cp', ['-a', 'dist', 'examples', 'test/stand-in', copy], ROOT);
  const [{ filename, files }] = JSON.parse(run('npm', ['pack', '--json'], copy));
  expect([
    scripts.prepack,
    files.filter(({ path }: { path: string }) => /stand-in|__pycache__/.test(path)),
  ]).toEqual([expect.any(String), []]);
  expect(benchmarkWith(join(copy, filename), 'packed')).toMatchObject(TIMED);
  expect(
    readFileSync(join(bench.folder, 'packed/node_modules/kernel-lens/dist/THIRD-PARTY-NOTICES.txt'), 'utf8'),
  ).toMatch(/chart\.js \S+ \(MIT\)\n\nThe MIT License/);
});

test('so does one that is installed from a git URL, which builds it', () => {
  const repository = join(bench.folder, 'repository');
  mkdirSync(repository);
  const files = run('git', ['ls-files', '--cached', '--others', '--exclude-standard', '--', ':!test'], ROOT)
    .trim()
    .split('\n');
  run('cp', ['--parents', ...files.filter((file) => existsSync(join(ROOT, file))), repository], ROOT);
  commitAll(repository);
  // Optimising would take twice as long.
  Object.assign(env, { CUDA_HOME: STAND_IN_SETTINGS.toolkitPath, CXXFLAGS: '-O0' });
  expect(benchmarkWith(`git+file://${repository}`, 'cloned')).toMatchObject(TIMED);
});
