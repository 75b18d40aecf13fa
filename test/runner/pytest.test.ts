// The runner's pure parts are tested in Python, in the folder of this name.
import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/project';
import { python } from '../../scripts/requirements';

test("pytest's tests pass", () => {
  const { status, stdout, stderr } = spawnSync(python, ['-B', '-m', 'pytest', '--quiet'], {
    cwd: ROOT,
    encoding: 'utf8',
  });
  expect(status, stdout + stderr).toBe(0);
});
