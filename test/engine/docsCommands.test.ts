// The manual's shell blocks run as they are written, at smaller sizes, in a folder that has what they name.
import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { quote } from 'shell-quote';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { DIST } from '../../scripts/project';
import { programLaunching, symbolOf } from '../support/capturable';
import { buildProgram } from '../support/driverProgram';
import { commitAll } from '../support/git';
import { blocksOf, filesIn, read, shrunk } from '../support/manual';
import { writeExport } from '../support/nsight';
import { kernelNamed, STAND_IN_SETTINGS, standInBench } from '../support/standIn';
import { TRAINING } from '../support/traces';

const bench = standInBench();
afterAll(() => bench.dispose());

const { toolkitPath, sanitizerPath, ncuPath } = STAND_IN_SETTINGS;
const TOOLS = [
  ...(toolkitPath ? ['--toolkit', toolkitPath] : []),
  ...['--sanitizer', sanitizerPath, '--ncu', ncuPath],
];
const QUICKLY = ['--no-memcheck', '--budget', '0.02'];
const CLI = quote([process.execPath, join(DIST, 'cli.js')]);

/** The programs that a block may start, besides `git switch`. */
const PROGRAMS = {
  'kernel-lens': `command=$1; shift
case $command in
  list | compare | history | captures) exec ${CLI} "$command" "$@" ;;
  run | sweep | tune | profile | capture) exec ${CLI} "$command" ${quote([...TOOLS, ...QUICKLY])} "$@" ;;
  *) exec ${CLI} "$command" ${quote(TOOLS)} "$@" ;;
esac`,
  // test/unit/docs.test.ts checks the scripts' names.
  npm: 'case $1 in install | start | test | run) ;; *) exit 1 ;; esac',
  python: `exec ./program${` ${symbolOf('attend')}`.repeat(3)}`,
  srun: 'while [ "${1#-}" != "$1" ]; do shift; done; exec "$@"',
};

function shell(line: string): string {
  const { status, stdout, stderr } = spawnSync('sh', ['-c', line], {
    cwd: bench.folder,
    env: { ...bench.environment, PATH: [join(bench.folder, 'bin'), process.env.PATH].join(delimiter) },
    encoding: 'utf8',
  });
  expect(status, `${line}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

let runId = '';

beforeAll(() => {
  bench.write('src/kernels/fill.cu', kernelNamed('fill'));
  commitAll(bench.folder);
  shell('git branch feature');

  for (const [name, script] of Object.entries(PROGRAMS))
    chmodSync(bench.write(`bin/${name}`, `#!/bin/sh\n${script}\n`), 0o755);
  // The stand-in for cuBLAS has no SGEMM.
  for (const file of filesIn('examples', '.cu'))
    bench.write(file, shrunk(read(file)).replace(/.*reference = cublas.*\n/g, ''));
  for (const [file, kernel] of [
    ['reduce.cu', 'reduce'],
    ['ops.cu', 'attend'],
  ] as const)
    bench.write(file, programLaunching(kernel));
  buildProgram(bench);
  bench.write('step.trace.json.gz', gzipSync(JSON.stringify(TRAINING).replace('Step#2', 'Step#3')));
  writeExport(join(bench.folder, 'step.sqlite'), {
    CUPTI_ACTIVITY_KIND_KERNEL: [{ start: 0, end: 1000, demangledName: 'k' }],
  });
  runId = JSON.parse(shell('kernel-lens run examples/saxpy.cu --json')).results[0].history.id;
});

test.each(blocksOf('shell'))('every command at $place succeeds', ({ text }) => {
  const lines = text
    .replaceAll('\\\n', '')
    .split('\n')
    .filter((line) => !/^\s*(?:#|$)/.test(line));
  const commands = lines.flatMap((line) => line.replace(/ #.*/, '').split(/&&?|\|\|?|;/));
  // Anything else would run for real.
  const known = new RegExp(`^ *(?:git switch|${Object.keys(PROGRAMS).join('|')}) `);
  expect(commands.filter((command) => !known.test(command))).toEqual([]);
  for (const line of lines) shell(shrunk(line).replace(/\bID\b/, runId));
});

test('every option that stands in for one of another tool exists', () => {
  const ours = Array.from(
    read('docs/migrating.md').matchAll(/^\|[^|]*\|([^|]*)/gm),
    ([, cell]) => cell,
  ).join();
  const named = ours.match(/(?<=[` ])--[a-z][a-z-]+/g) ?? [];
  const known: string[] = shell('kernel-lens run --help').match(/--[a-z][a-z-]+/g) ?? [];
  expect(named).toContain('--mode');
  expect(named.filter((option) => !known.includes(option))).toEqual([]);
});
