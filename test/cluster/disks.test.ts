// These mount a file system of their own, as the test of Slurm needs a network of its own.
import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { DIST } from '../../scripts/project';
import { processesWith } from '../support/processes';
import { kernelNamed, STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());
const file = bench.write('k.cu', kernelNamed('plain'));
mkdirSync(bench.environment.KERNEL_LENS_HOME!);

/** Runs a benchmark, and another once the disk is in order. */
const SCRIPT = `mount -t tmpfs -o "$0" none "$KERNEL_LENS_HOME" && "$@" > first.json
echo $? && mount -o remount,rw,size=10m,nr_inodes=1000 "$KERNEL_LENS_HOME" && "$@" > second.json; echo $?; cat first.json`;

test.each(['ro', 'size=4k', 'nr_inodes=3'])(
  'a cache on a disk with %s is named, with its remedy',
  (options) => {
    const command = [
      process.execPath,
      join(DIST, 'cli.js'),
      'run',
      file,
      '--toolkit',
      STAND_IN_SETTINGS.toolkitPath,
    ];
    const { stdout, stderr } = spawnSync(
      'unshare',
      ['--map-root-user', '--mount', 'sh', '-c', SCRIPT, options, ...command, '--no-memcheck', '--json'],
      {
        cwd: bench.folder,
        env: bench.environment,
        encoding: 'utf8',
      },
    );
    const [first, second, ...document] = stdout.split('\n');
    expect(JSON.parse(document.join('\n')).results[0].message, stderr).toMatch(
      /The cache cannot be written .* set KERNEL_LENS_HOME/,
    );
    expect([first, second, processesWith(bench.folder)]).toEqual(['3', '0', []]);
  },
);
