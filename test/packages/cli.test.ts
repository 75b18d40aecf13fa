import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { NATIVE_FILES, needsOf } from '../../scripts/nativeBuild';
import { DIST, ROOT } from '../../scripts/project';
import { expectToInstall, run } from '../support/installing';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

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
  const dist = expectToInstall(bench, join(copy, filename));
  expect(readFileSync(join(dist, 'THIRD-PARTY-NOTICES.txt'), 'utf8')).toMatch(
    /chart\.js \S+ \(MIT\)\n\nThe MIT License/,
  );
});
