import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parseSettings } from '../../extension/core/settings';
import { findNcu } from '../../extension/engine/tools/toolchain';
import { DIST, ROOT } from '../../scripts/project';
import { processesWith } from '../support/processes';
import { addFile, annotation, IMPORTS, twoVectors } from '../support/python';
import { kernelNamed, STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const SMALL = readFileSync(join(ROOT, 'examples/patterns.cu'), 'utf8')
  .replaceAll('1 << 24', '1 << 12')
  .replace('4096', '64');
const file = bench.write('100% patterns.cu', SMALL);
const lastRun = () =>
  readFileSync(join(bench.environment.KERNEL_LENS_HOME!, 'ncu-runs.txt'), 'utf8').trim().split('\n').at(-1);

function cli(environment: NodeJS.ProcessEnv, ...args: string[]) {
  const { toolkitPath, ncuPath } = STAND_IN_SETTINGS;
  const words = [
    join(DIST, 'cli.js'),
    'profile',
    file,
    '--toolkit',
    toolkitPath,
    '--ncu',
    ncuPath,
    '--no-memcheck',
    ...args,
  ];
  return spawnSync(process.execPath, words, {
    cwd: bench.folder,
    env: { ...bench.environment, ...environment },
    encoding: 'utf8',
  });
}

test('the launch runs under ncu with the clocks left alone, and its counts stay out of the roofline', async () => {
  const result = await bench.run(file, { kernel: 'copy_strided', profile: true });
  expect(result.profile).toMatchObject({ from: 'ncu', counters: { tensorShare: 0 } });
  expect(result.message).toContain('Its profile shows uncoalesced accesses on line 19.');
  expect([result.roofline?.work.bytes, result.profile?.neededBytes]).toEqual([8 * 4096, 8 * 4096]);
  expect(lastRun()).toMatch(
    /--pipeline-boost-state dynamic --clock-control none .*--kernel-name _Z12copy_strided\S+ --launch-count 1 .*--import-source on/,
  );
});

test("an unsaved buffer's lines are its own, and the report does not take the disk's", async () => {
  const { profile } = await bench.run(file, {
    kernel: 'copy_strided',
    profile: true,
    unsaved: { [file]: `\n\n${SMALL}` },
  });
  expect([profile?.lines?.[0]?.line, lastRun()]).toEqual([
    21,
    expect.stringContaining('--import-source off'),
  ]);
});

test('the command prints each number with its sentence, and copies the reports out', () => {
  const { status, stdout } = cli({}, '--kernel', 'transpose', '--output', 'reports');
  expect(stdout).toMatch(/! +Bank conflicts +93\.9% of the passes\n +Shared memory takes 16\.5× the passes/);
  expect(stdout).toContain('100% patterns.cu:37: bank conflicts: 32× the passes');
  expect([status, readdirSync(join(bench.folder, 'reports'))]).toEqual([
    0,
    ['transpose_conflicts.ncu-rep', 'transpose_padded.ncu-rep'],
  ]);
});

test.each([
  ['denied counters', { STAND_IN_NCU_SAYS: '==ERROR== ERR_NVGPUCTRPERM - No' }, [], '--cap-add=SYS_ADMIN'],
  ['no report', { STAND_IN_NCU_SAYS: '==WARNING== No kernels were profiled.' }, [], 'The log has'],
  ['a missing ncu', {}, ['--ncu', '/no/ncu'], 'Correct the ncu path'],
])('with %s and no counts the time stands, and the status is 3', (_, environment, args, remedy) => {
  const { status, stdout } = cli(environment, '--kernel', 'copy_strided', '--json', ...args);
  const [{ timing, profile }] = JSON.parse(stdout).results;
  expect([status, timing.medianUs, profile]).toEqual([
    3,
    expect.closeTo(20, 0),
    { problem: expect.objectContaining({ remedy: expect.stringContaining(remedy) }) },
  ]);
});

test('a cancelled profile leaves the time, and no process', async () => {
  const cancel = new AbortController();
  const running = bench.runText(kernelNamed('slow_to_profile'), { profile: true, signal: cancel.signal });
  await expect.poll(lastRun, { timeout: 30_000 }).toContain('slow_to_profile');
  cancel.abort();
  const { status, profile } = await running;
  await bench.engine.dispose();
  expect([status, profile?.problem?.kind]).toEqual(['ok', 'cancelled']);
  await expect.poll(() => processesWith(bench.folder)).toEqual([]);
});

test('Triton is counted from the end of its set-up, and a call without one kernel is refused', async () => {
  const { profile } = await bench.runPython(addFile([twoVectors(256), 'add(x, y)']), { profile: true });
  expect([profile?.counters?.loadSectorsPerRequest, lastRun()], bench.log).toEqual([
    4,
    expect.stringContaining('--kernel-name add_kernel --launch-count 1 --profile-from-start off'),
  ]);
  const plain = await bench.runPython(
    `${IMPORTS}${annotation(twoVectors(256), 'f(x)')}def f(x):\n    return x + 1\n`,
    { profile: true },
  );
  expect(plain.profile?.problem?.cause).toBe('The call has no one Triton kernel to profile.');
});

test("ncu is found beside the toolkit, and npm's program of that name is not taken for it", () => {
  const settings = parseSettings({ toolkitPath: join(bench.folder, 'cuda') });
  const real = bench.write('cuda/nsight-compute-2025.3.1/ncu', '');
  bench.write('cuda/nsight-compute-2024.1.0/ncu', '');
  expect(findNcu(settings, {})).toBe(real);
  const other = bench.write('node_modules/bin/ncu', '');
  expect(findNcu(parseSettings({}), { PATH: join(other, '..') })).not.toBe(other);
});
