// The counts of kernels whose work is known, beside Nsight Compute's. It needs a GPU and its counters.
// Its arguments name the kernels, if not all.
import { blamedLines } from '../../extension/core/counts/blame';
import { bankWaste, sectorWaste } from '../../extension/core/profile/lines';
import type { Accesses } from '../../extension/core/profile/profile';
import type { Result } from '../../extension/core/result/result';
import { median } from '../../extension/core/statistics/quantiles';
import { main } from '../../scripts/project';
import { Bench } from '../support/bench';
import { KNOWN_WORK, type KnownWork } from '../support/knownWork';
import { cudaAnswers, tritonAnswers } from './edits';
import { exitStatus, printTable, verdict } from './figures';

const EDITS = 9;
const AIM_MS = 300;

const isWithin = (share: number, ours = NaN, truth = NaN) => Math.abs(ours - truth) <= share * truth;
const conflictsOf = ({ wavefronts, idealWavefronts }: Accesses) =>
  wavefronts && idealWavefronts && wavefronts / idealWavefronts;

function beside(ours: number | undefined, theirs: number | undefined): string {
  if (!ours && !theirs) return '';
  if (ours === undefined) return 'unknown';
  return `${ours.toFixed(2)} / ${theirs?.toFixed(2)} ${verdict(isWithin(0.1, ours, theirs))}`;
}

function blameOf(result: Result): string {
  const wastes = { uncoalesced: sectorWaste, 'bank-conflicts': bankWaste };
  return blamedLines(result)
    .flatMap(({ line, faults }) =>
      faults.map((fault) => {
        if (fault === 'idle-lanes' || fault === 'local-memory') return `${line} ${fault}`;
        const theirs = result.profile?.lines?.find((each) => each.line === line);
        return `${line} ${fault} ${verdict(theirs !== undefined && wastes[fault](theirs) !== undefined)}`;
      }),
    )
    .join(', ');
}

async function rowOf(bench: Bench, { file, work, ...options }: KnownWork): Promise<string[]> {
  const result = await bench.run(file, { ...options, profile: true });
  const { counts, profile } = result;
  const counters = profile?.from === 'counts' ? undefined : profile?.counters;
  if (!counts?.lines || !counters)
    return [
      options.kernel,
      `${verdict(false)}: ${(counts?.problem ?? profile?.problem)?.cause ?? result.message}`,
    ];
  const sides = ['readBytes', 'writtenBytes'] as const;
  return [
    options.kernel,
    verdict(counts.flops === work.flops),
    `${sides.map((side) => counts[side]! - work[side]).join(', ')} ${verdict(sides.every((side) => isWithin(0.01, counts[side], work[side])))}`,
    beside(counts.loadSectorsPerRequest, counters.loadSectorsPerRequest),
    beside(counts.storeSectorsPerRequest, counters.storeSectorsPerRequest),
    beside(conflictsOf(counts), conflictsOf(counters)),
    counts.wavefronts ? `${counts.wavefronts} / ${counters.wavefronts}` : '',
    blameOf(result),
  ];
}

main(async () => {
  const bench = new Bench({ memcheck: false });
  try {
    const waits = {
      CUDA: await cudaAnswers(bench, 'saxpy', EDITS),
      Triton: await tritonAnswers(bench, EDITS),
    };
    printTable(
      'From the time to the counts, after an edit',
      ['Kernel', 'Median, ms', `Within ${AIM_MS}`],
      Object.entries(waits).map(([name, answers]) => {
        const ms = median(answers.map(({ countsMs }) => countsMs));
        return [name, ms, verdict(ms <= AIM_MS)];
      }),
    );
    const named = process.argv.slice(2);
    const rows = [];
    for (const known of KNOWN_WORK.filter(({ kernel }) => named.length === 0 || named.includes(kernel)))
      rows.push(await rowOf(bench, known));
    printTable(
      "Counts, and ours / Nsight Compute's",
      [
        'Kernel',
        'Operations',
        'Bytes off',
        'Sectors a load',
        'Sectors a store',
        'Passes over the fewest',
        'All passes',
        'Blamed lines',
      ],
      rows,
    );
  } finally {
    await bench.dispose();
  }
  return exitStatus();
});
