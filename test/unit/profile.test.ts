// The fixtures are what Nsight Compute 2025.3 counted for examples/patterns.cu on an H100. Their raw
// pages keep only the columns around those that are read.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sassInstructions } from '../../extension/core/assembly/sass';
import { explainLog } from '../../extension/core/profile/errors';
import { costlyLines } from '../../extension/core/profile/lines';
import { readRawPage, readSourcePage, tensorShareOf } from '../../extension/core/profile/pages';
import { lineText, profileReadings, profileSentences } from '../../extension/core/profile/wording';
import type { Result } from '../../extension/core/result/result';
import { ROOT } from '../../scripts/project';
import { fixture } from '../support/bench';

const read = (name: string) => readFileSync(fixture(`ncu/${name}`), 'utf8');
const SOURCES = { '/project/examples/patterns.cu': readFileSync(join(ROOT, 'examples/patterns.cu'), 'utf8') };
const N = 2 ** 24;

function linesOf(name: string, page = read(`${name}.source.csv`)) {
  const sass = read(`${name}.sass`);
  return costlyLines(readSourcePage(page), sassInstructions(sass, /\.text\.(\S+)/.exec(sass)![1]!), SOURCES);
}

function resultOf(name: string, neededBytes: number | undefined = 8 * N) {
  const profile = { counters: readRawPage(read(`${name}.raw.csv`)), lines: linesOf(name), neededBytes };
  return { profile, resources: { occupancy: { fraction: 1 } } } as Result;
}

const suspectsOf = (result: Result) =>
  profileReadings(result).flatMap(({ label, isSuspect }) => (isSuspect ? [label] : []));

test('a strided load takes a sector for each float, and is blamed at its line', () => {
  const result = resultOf('strided');
  expect(result.profile!.counters).toMatchObject({
    loadSectorsPerRequest: 32,
    storeSectorsPerRequest: 4,
    sectors: N + N / 8,
    idealSectors: N / 4,
    tensorShare: 0,
  });
  expect(result.profile!.lines!.map((line) => [line.text.slice(0, 15), lineText(line)])).toEqual([
    ['float value = i', 'uncoalesced: 8× the sectors'],
    ['out[i] = value;', '87.7% of samples, waiting for global memory'],
  ]);
  expect(suspectsOf(result)).toEqual(['DRAM traffic', 'L2 traffic', 'Sectors per request']);
  expect(profileSentences(result)).toEqual(['Its profile shows uncoalesced accesses on line 19.']);
});

test('a column in one bank takes 32 passes, and a padded one is not blamed', () => {
  const [conflicts, padded] = [resultOf('conflicts'), resultOf('padded')];
  expect(
    conflicts.profile!.lines!.map((line) => lineText(line)).filter((text) => text.includes('bank')),
  ).toEqual([expect.stringMatching(/^bank conflicts: 32× the passes/)]);
  expect([suspectsOf(conflicts), profileSentences(conflicts)]).toEqual([
    ['Bank conflicts'],
    ['Its profile shows bank conflicts on line 37.'],
  ]);
  expect([suspectsOf(padded), profileSentences(padded)]).toEqual([[], []]);
});

test('nothing is said of units that a kernel does not use', () => {
  const result = resultOf('strided');
  result.profile!.counters!.stalls = [{ reason: 'short_scoreboard', share: 0.5 }];
  expect(JSON.stringify(profileReadings(result))).not.toMatch(/tensor|bank|shared/i);
});

test('the tensor pipe counts only for code that multiplies matrices', () => {
  const [first] = readSourcePage(read('strided.source.csv'));
  const shareWith = (...texts: string[]) =>
    tensorShareOf(
      { tensorShare: 0.02, stalls: [] },
      texts.map((text) => ({ ...first!, text })),
    );
  expect([
    shareWith('HFMA2.MMA R5, -RZ, RZ, 0, 0', 'FFMA R1, R2, R3, R1'),
    shareWith('@P0 HMMA.16816.F32 R4, R8, R12, R4'),
    shareWith('HGMMA.64x128x16.F32 R24, gdesc[UR4], R24'),
    shareWith(),
  ]).toEqual([0, 0.02, 0.02, undefined]);
});

test('a large ratio of traffic has its thousands marked', () => {
  const result = resultOf('strided', 1 << 20);
  Object.assign(result.profile!.counters, { dramReadBytes: 2500 << 19, dramWrittenBytes: 2500 << 19 });
  expect(profileReadings(result)[0]!.sentence).toContain('That is 2,500× ');
});

test('traffic is not judged without the bytes that are needed', () => {
  const result = resultOf('strided');
  result.profile!.neededBytes = undefined;
  expect(profileReadings(result)[0]).toMatchObject({
    isSuspect: false,
    sentence: expect.stringContaining('Declare `bytes`'),
  });
});

test('a metric that is missing or not available is left out, and never read as 0', () => {
  const counters = readRawPage(
    '==WARNING== Something\n"Kernel Name","dram__bytes_op_read.sum","dram__bytes_op_write.sum","lts__t_sectors_srcunit_tex.sum"\n"","byte","byte",""\n"k(int, int)","1,024","0","n/a"\n',
  );
  expect(JSON.parse(JSON.stringify(counters))).toEqual({
    dramReadBytes: 1024,
    dramWrittenBytes: 0,
    stalls: [],
  });
  expect(profileReadings({ profile: { counters } } as Result).map(({ label }) => label)).toEqual([
    'DRAM traffic',
  ]);
  expect(readRawPage('')).toBeUndefined();
});

test('counts are not placed on other code than was counted', () => {
  expect(linesOf('padded', read('strided.source.csv'))).toBeUndefined();
});

test('a few samples give no share, and waste is still found', () => {
  const page = read('strided.source.csv');
  const counted = readSourcePage(page).map((each, i) => ({
    ...each,
    stalls: new Map(i === 0 ? [['wait', 3]] : []),
  }));
  const sass = sassInstructions(read('strided.sass'), '_Z12copy_stridediPKfPf');
  expect(costlyLines(counted, sass, SOURCES)!.map((line) => lineText(line))).toEqual([
    'uncoalesced: 8× the sectors',
  ]);
});

test('no line is marked when none has anything to say', () => {
  const counted = readSourcePage(read('strided.source.csv')).map((each, i) => ({
    ...{ ...each, sectors: each.idealSectors },
    stalls: new Map(i === 0 ? [['wait', 3]] : []),
  }));
  const elsewhere = { ...counted[0]!, offset: undefined, stalls: new Map([['wait', 997]]) };
  const sass = sassInstructions(read('strided.sass'), '_Z12copy_stridediPKfPf');
  expect(costlyLines([...counted, elsewhere], sass, SOURCES)).toEqual([]);
});

test('a kernel is not called coalesced above a line that is not, nor a launch the whole call', () => {
  const { counters } = resultOf('strided').profile!;
  const profile = { counters: { ...counters!, sectors: counters!.idealSectors }, lines: linesOf('strided') };
  const readings = profileReadings({ profile: { ...profile, isPartOfCall: true } } as Result);
  expect(readings.map(({ sentence }) => sentence)).toEqual(
    expect.arrayContaining([
      'The call runs more, which only its time includes.',
      'Most global accesses are coalesced. A line below is not.',
    ]),
  );
});

test.each([
  ['ERR_NVGPUCTRPERM - The user does not have permission', 'NVreg_RestrictProfilingToAdminUsers=0'],
  [
    'Profiling failed because a driver resource was unavailable. See ERR_NVGPUCTRPERM',
    'dcgmi profile --pause',
  ],
  ['Failed to initialize the profiler: LibraryNotLoaded.', "came with the driver's CUDA"],
  ['Something new', 'Nsight Compute failed: Something new'],
])('the error "%s" gets its remedy', (error, remedy) => {
  const failure = explainLog(`==PROF== Connected\n==ERROR== ${error}\n`);
  expect(failure?.message).toContain(remedy);
  expect(failure?.problem.code).toBe(error === 'Something new' ? undefined : 'no-counters');
});
