// The command line keeps the compiled code of its bundle for traces. These tests give it a bundle of their own.
import { execFileSync } from 'node:child_process';
import {
  copyFileSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { DIST } from '../../scripts/project';

let folder: string;
const codePath = () => join(folder, 'home/cache/cliTrace.js.code.gz');
const writeBundle = (word: string) => writeFileSync(join(folder, 'cliTrace.js'), `console.log('${word}');`);
const run = (word = 'a.json') =>
  execFileSync(process.execPath, [join(folder, 'cli.js'), 'trace', word], {
    env: { KERNEL_LENS_HOME: join(folder, 'home') },
    encoding: 'utf8',
  }).trim();

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'kernel-lens-code-'));
  copyFileSync(join(DIST, 'cli.js'), join(folder, 'cli.js'));
  writeBundle('old');
});
afterEach(() => rmSync(folder, { recursive: true }));

test('the code is kept after real work, and is used until the bundle changes', () => {
  run('--help');
  expect(existsSync(codePath())).toBe(false);
  run();
  const { ino } = statSync(codePath());
  expect([run(), statSync(codePath()).ino]).toEqual(['old', ino]);
  // V8 itself would accept the old code for a source of the same length.
  writeBundle('new');
  expect(run()).toBe('new');
});

test('damaged code is replaced', () => {
  run();
  const damaged = readFileSync(codePath());
  writeFileSync(codePath(), damaged.fill(0x55, damaged.length - 100, damaged.length - 20));
  expect(run()).toBe('old');
  expect(readFileSync(codePath())).not.toEqual(damaged);
});

test('a cache that cannot be written does no harm', () => {
  writeFileSync(join(folder, 'home'), 'This is no folder.');
  expect(run()).toBe('old');
});
