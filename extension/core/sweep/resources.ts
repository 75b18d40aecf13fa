// What a sweep has to show when nothing was timed: each point's resources.
import { formatBytes, formatPercent, listWords, plural } from '../result/format';
import type { Result } from '../result/result';
import type { Sweep } from './sweep';

export interface Resource {
  readonly label: string;
  readonly of: (result: Result) => number | undefined;
  readonly format: (value: number) => string;
}

const OCCUPANCY: Resource = {
  label: 'Occupancy',
  of: ({ resources }) => resources?.occupancy?.fraction,
  format: formatPercent,
};
const REGISTERS: Resource = {
  label: 'Registers',
  of: ({ resources }) => resources?.registers,
  format: String,
};
const RESOURCES: readonly Resource[] = [
  OCCUPANCY,
  REGISTERS,
  {
    label: 'Shared memory',
    of: ({ resources, launch }) =>
      resources && (resources.staticSharedBytes ?? 0) + (launch?.sharedBytes ?? 0),
    format: formatBytes,
  },
  { label: 'Spills', of: ({ resources }) => resources?.spillStoreBytes, format: formatBytes },
];

export const hasTimes = ({ results }: Sweep): boolean => results.some(({ timing }) => timing);

/** The resources that some point uses. Empty unless the points were only compiled. */
export function resourcesOf(sweep: Sweep): Resource[] {
  const isOnlyCompiled =
    !hasTimes(sweep) && sweep.results.some(({ status, resources }) => status === 'not-timed' && resources);
  return isOnlyCompiled ? RESOURCES.filter(({ of }) => sweep.results.some((result) => of(result))) : [];
}

/** Such as `5 points compile with 14 to 32 registers and 50% to 100% occupancy.` */
export function resourcesSentence(compiled: readonly Result[]): string {
  const spans = [REGISTERS, OCCUPANCY].flatMap(({ label, of, format }) => {
    const values = compiled.flatMap((result) => of(result) ?? []);
    const ends = new Set([Math.min(...values), Math.max(...values)].map(format));
    return values.length > 0 ? `${[...ends].join(' to ')} ${label.toLowerCase()}` : [];
  });
  return `${plural(compiled.length, 'point')} ${compiled.length === 1 ? 'compiles' : 'compile'} with ${listWords(spans)}.`;
}
