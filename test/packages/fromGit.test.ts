import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { NATIVE_FILES } from '../../scripts/nativeBuild';
import { ROOT } from '../../scripts/project';
import { olderToolkitPath } from '../../scripts/requirements';
import { commitAll } from '../support/git';
import { expectToInstall, run } from '../support/installing';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

test("installed from a git URL, the command builds itself with CUDA 12's headers, and runs", () => {
  const repository = join(bench.folder, 'repository');
  mkdirSync(repository);
  const files = run('git', ['ls-files', '--cached', '--others', '--exclude-standard', '--', ':!test'], ROOT)
    .trim()
    .split('\n');
  run('cp', ['--parents', ...files.filter((file) => existsSync(join(ROOT, file))), repository], ROOT);
  commitAll(repository);
  // Optimising would take twice as long.
  const dist = expectToInstall(bench, `git+file://${repository}`, {
    CUDA_HOME: olderToolkitPath,
    CXXFLAGS: '-O0',
  });
  expect(readdirSync(dist)).toEqual(expect.arrayContaining(NATIVE_FILES));
});
