// The counts here are worked out from each kernel's text, for a launch on an H100.
import { afterAll, describe, expect, test } from 'vitest';
import { statusOfResults } from '../../extension/cli/exitStatus';
import { printResult } from '../../extension/cli/resultText';
import { blamedLines } from '../../extension/core/counts/blame';
import type { CountedLine, Counts } from '../../extension/core/counts/counts';
import { lineNotes } from '../../extension/core/counts/lineNotes';
import { lineTable } from '../../extension/core/counts/lineTable';
import { explainLog } from '../../extension/core/profile/errors';
import { orFromCounts } from '../../extension/core/profile/fromCounts';
import type { Profile } from '../../extension/core/profile/profile';
import type { Result } from '../../extension/core/result/result';
import { computeRoofline } from '../../extension/core/roofline/limit';
import type { Work } from '../../extension/core/roofline/roofline';
import { BACKENDS } from '../../extension/engine';
import { Bench } from '../support/bench';
import { toyBackend } from '../support/toy/backend';
import { toyGpu } from '../support/toy/session';

const N = 2 ** 24;
const WARPS = N / 32;
const FILE = '/project/k.cu';
type Line = Partial<CountedLine>;

/** The lines are numbered from 1. */
function countsOf(given: readonly Line[], more: Counts = {}): Counts {
  const lines = given.map((line, i) => ({
    ...{ file: FILE, line: i + 1, text: 'x = y;', instructionShare: 1 / given.length, idleLaneShare: 0 },
    ...line,
  }));
  const totals = (['sectors', 'idealSectors', 'wavefronts', 'idealWavefronts'] as const).map((name) => [
    name,
    lines.reduce((total, line) => total + (line[name] ?? 0), 0),
  ]);
  return { ...Object.fromEntries(totals), lines, ...more };
}

function timed(medianUs: number, work: Work, counts: Counts, more: object = {}, gpu = toyGpu(0)): Result {
  const timing = { medianUs };
  const facts = { work, peak: undefined, arithmetic: ['fp32'] as const, traffic: undefined, timing };
  const roofline = computeRoofline({ ...facts, hardware: gpu });
  return { timing, roofline, counts, environment: { gpu }, ...more } as Result;
}

const blameOf = (result: Result) => blamedLines(result).map(({ line, faults }) => `${line} ${faults.join()}`);

/** Accesses of 32 floats each. */
const global = (requests: number, sectorsEach: number): Line => ({
  requests,
  sectors: requests * sectorsEach,
  idealSectors: requests * 4,
});
const shared = (requests: number, passesEach: number): Line => ({
  wavefronts: requests * passesEach,
  idealWavefronts: requests,
});

const COPIED = { bytes: 8 * N };
const STRIDED = countsOf([global(WARPS, 32), global(WARPS, 4)], {
  loadSectorsPerRequest: 32,
  storeSectorsPerRequest: 4,
});
const transposed = (passes: number) =>
  countsOf([
    { ...global(WARPS, 4), ...shared(WARPS, 1) },
    { ...global(WARPS, 4), ...shared(WARPS, passes) },
  ]);

describe('sectors and banks', () => {
  test('a strided load is blamed, with its numbers and the remedy', () => {
    expect(lineNotes(timed(390, COPIED, STRIDED))).toMatchObject([
      {
        line: 1,
        brief: 'uncoalesced: 8× the sectors',
        advice: [
          {
            sentence: "A warp's access touches 32 sectors of 32 bytes, where 4 would do.",
            remedy: expect.stringContaining('neighbouring threads'),
          },
        ],
      },
    ]);
  });

  test('it is blamed as well where the memory is slow beside the SMs', () => {
    const gpu = { ...toyGpu(0), memoryClockKhz: toyGpu(0).memoryClockKhz / 4 };
    expect(blameOf(timed(4 * 390, COPIED, STRIDED, {}, gpu))).toEqual(['1 uncoalesced']);
  });

  test("a tile's column is blamed until its rows are padded", () => {
    expect(blameOf(timed(84, COPIED, transposed(32)))).toEqual(['2 bank-conflicts']);
    expect(blameOf(timed(84, COPIED, transposed(1)))).toEqual([]);
  });

  test('a kernel near its limit has little to gain', () => {
    expect(blameOf(timed(44, COPIED, transposed(8)))).toEqual([]);
    expect(blameOf(timed(60, COPIED, transposed(8)))).toEqual(['2 bank-conflicts']);
  });

  test('a limit that is reached with unused bytes excuses nothing', () => {
    // Both read every other float. The first skips the rest, and the second reads them on its next line.
    const skipping = countsOf([global(WARPS, 8), global(WARPS, 4)], {
      readBytes: 8 * N,
      writtenBytes: 4 * N,
    });
    const pairs = countsOf([global(WARPS, 8), global(WARPS, 8), global(WARPS, 4)], {
      readBytes: 8 * N,
      writtenBytes: 4 * N,
    });
    expect(blameOf(timed(66, { bytes: 12 * N }, skipping))).toEqual(['1 uncoalesced']);
    expect(blameOf(timed(66, { bytes: 12 * N }, pairs))).toEqual([]);
  });

  test("a matrix product's strided epilogue is not its slow line", () => {
    const counts = countsOf([global(32 * WARPS, 4), shared(600 * WARPS, 1), global(WARPS, 32)]);
    expect(blameOf(timed(4400, { bytes: 12 * N, flops: 2 * 4096 ** 3 }, counts))).toEqual([]);
  });

  test('a row that starts between two sectors is not blamed', () => {
    expect(blameOf(timed(60, COPIED, countsOf([global(WARPS, 5), global(WARPS, 5)])))).toEqual([]);
  });

  test('conflicts are weighed against the SMs that had a block', () => {
    const counts = countsOf([shared(1000, 32)]);
    expect(blameOf(timed(20, {}, counts, { launch: { grid: [1, 1, 1] } }))).toEqual(['1 bank-conflicts']);
    expect(blameOf(timed(20, {}, counts, { launch: { grid: [1000, 1, 1] } }))).toEqual([]);
  });

  test('of many wasteful lines, the four costliest are blamed', () => {
    const counts = countsOf([24, 32, 32, 25, 32, 32].map((sectors) => global(WARPS, sectors)));
    expect(blamedLines(timed(1000, {}, counts)).map(({ line }) => line)).toEqual([2, 3, 5, 6]);
  });

  test("Nsight Compute's word on a line stands over the counts'", () => {
    const profile = { from: 'ncu', lines: [{ file: FILE, line: 2, text: '', share: 0.9 }] };
    expect(lineNotes(timed(390, COPIED, STRIDED, { profile })).map(({ brief }) => brief)).toEqual([
      '90% of samples',
    ]);
  });

  test("Triton's user is not told to arrange threads", () => {
    const result = timed(84, COPIED, transposed(32));
    result.environment.compiler = { name: 'Triton', version: '3.5', arch: 'sm_90', flags: [] };
    expect(lineNotes(result)[0]!.advice[0]!.remedy).toContain('`num_warps`');
  });
});

describe('idle lanes and local memory', () => {
  const halves = [0.45, 0.45].map((instructionShare) => ({ instructionShare, idleLaneShare: 0.5 }));
  const BRANCHING = countsOf([...halves, { instructionShare: 0.1 }]);
  const alone = (line: Line) => countsOf([{ instructionShare: 0.7, ...line }, { instructionShare: 0.3 }]);

  test('both sides of a long branch are blamed', () => {
    expect(lineNotes(timed(500, COPIED, BRANCHING)).map(({ line, brief }) => [line, brief])).toEqual([
      [1, 'divergent: 50% of the lanes idle'],
      [2, 'divergent: 50% of the lanes idle'],
    ]);
  });

  test.each<[string, Result]>([
    ['one lane that stores a sum or feeds a pipeline', timed(500, {}, alone({ idleLaneShare: 31 / 32 }))],
    ["a reduction's tail", timed(500, {}, alone({ idleLaneShare: 0.8, ...shared(WARPS, 1) }))],
    ['a spin', timed(500, {}, alone({ idleLaneShare: 0.8, text: 'while (!try_wait(full, phase));' }))],
    ['a bounds check', timed(500, {}, alone({ idleLaneShare: 0.2 }))],
    ['warps that feed tensor cores', timed(500, {}, { ...BRANCHING, flopsByPeak: { bf16: 1e9 } })],
    ['a kernel that waits for memory', timed(70, COPIED, BRANCHING)],
    ['a tiny launch', timed(3, {}, BRANCHING)],
    ['a block of half a warp', timed(500, {}, BRANCHING, { launch: { block: [16, 1, 1] } })],
  ])('idle lanes are not blamed for %s', (_, result) => {
    expect(blameOf(result)).toEqual([]);
  });

  test('an array in local memory is blamed if it is busy, and if ptxas left it there', () => {
    const withLocal = (localBytes: number, stackBytes: number) =>
      timed(300, COPIED, countsOf([global(2 * WARPS, 4), { localBytes }]), { resources: { stackBytes } });
    expect(lineNotes(withLocal(256 * N, 128))).toMatchObject([
      { line: 2, brief: 'local memory: 4 GiB moved' },
    ]);
    expect([blameOf(withLocal(4 * N, 128)), blameOf(withLocal(256 * N, 0))]).toEqual([[], []]);
  });
});

test("the table has no column for a unit that is not used, and keeps a long kernel's busy lines", () => {
  const table = lineTable(countsOf([...Array<Line>(39).fill({}), global(WARPS, 32)]))!;
  expect([table.header, table.rows.at(-1), table.note]).toEqual([
    ['Line', 'Instructions', 'Sectors per request'],
    ['k.cu:40', '2.5%', '32.0 (8×)'],
    'A ratio is to the fewest possible. It leaves out 20 cheaper lines.',
  ]);
});

describe('the terminal', () => {
  BACKENDS.push(toyBackend());
  const bench = new Bench();
  afterAll(() => bench.dispose());
  const runWith = async (counts: Counts, profile?: Profile): Promise<Result> => ({
    ...(await bench.run(bench.write('k.toy', 'copy: us = 390\n'))),
    counts,
    profile: profile && orFromCounts(profile, counts),
  });
  const UNCOUNTED: Counts = {
    problem: { kind: 'crash', cause: 'The copy did not compile.', remedy: 'See the log.' },
  };
  const DENIED: Profile = { problem: explainLog('==ERROR== ERR_NVGPUCTRPERM')!.problem };

  test('prints the blamed line, and not the table', async () => {
    const printed = printResult(await runWith(STRIDED));
    expect(printed).toMatch(/Costliest lines:\n.*k\.cu:1: uncoalesced: 8× the sectors\n.*Give neighbouring/);
    expect(printed).not.toContain('Instructions');
  });

  test('says in one row why nothing was counted, which is no failure', async () => {
    const result = await runWith(UNCOUNTED);
    expect(printResult(result, { isVerbose: true })).toMatch(
      /Not counted +The copy did not compile\. See the log\.\n/,
    );
    expect(statusOfResults([result])).toBe(0);
  });

  test('prints a profile from the counts when the counters are denied, and succeeds', async () => {
    const result = await runWith(STRIDED, DENIED);
    const printed = printResult(result, { isVerbose: true });
    expect(printed).toContain('Its profile shows uncoalesced accesses on line 1.');
    expect(printed).toMatch(/! +Sectors per request +32\.0 for loads, 4\.0 for stores/);
    expect(printed).toMatch(/Nsight Compute would add stalls.*\n.*--cap-add=SYS_ADMIN/);
    expect(printed).toMatch(/k\.cu:2 +50% +4\.0 \(1×\)/);
    expect(printed).not.toMatch(/Bank conflicts|flushed/);
    expect(statusOfResults([result])).toBe(0);
  });

  test('fails a profile that has neither counters nor counts, or that timed out', async () => {
    const timedOut: Profile = { problem: { kind: 'timeout', cause: 'It did not finish.', remedy: '' } };
    const results = [await runWith(UNCOUNTED, DENIED), await runWith(STRIDED, timedOut)];
    expect(results.map((result) => statusOfResults([result]))).toEqual([3, 1]);
  });
});
