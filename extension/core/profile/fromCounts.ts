// A profile from the counted work, for a machine on which Nsight Compute cannot run.
import type { Counts } from '../counts/counts';
import { costliestOf } from './lines';
import type { Profile } from './profile';

/** Gives the profile as it is if Nsight Compute could run, or if nothing was counted. */
export function orFromCounts(profile: Profile | undefined, counts: Counts | undefined): Profile | undefined {
  if (profile && profile.problem?.code !== 'no-counters') return profile;
  if (!counts || (counts.lines ?? counts.sectors ?? counts.wavefronts) === undefined) return profile;
  const { sectors, idealSectors, wavefronts, idealWavefronts } = counts;
  const { loadSectorsPerRequest, storeSectorsPerRequest, isPartOfCall } = counts;
  const lines = counts.lines?.map(
    ({ file, line, text, sectors, idealSectors, wavefronts, idealWavefronts }) => ({
      ...{ file, line, text },
      ...{ sectors, idealSectors, wavefronts, idealWavefronts },
    }),
  );
  return {
    from: 'counts',
    counters: {
      ...{ sectors, idealSectors, wavefronts, idealWavefronts },
      ...{ loadSectorsPerRequest, storeSectorsPerRequest, stalls: [] },
    },
    isPartOfCall,
    lines: lines && costliestOf(lines, counts),
    ncuProblem: profile?.problem,
  };
}
