import { resolve } from 'node:path';
import { problemOf } from '../core/result/failure';
import type { Result } from '../core/result/result';
import { copyInto, fileNameOf } from '../engine';

/** Copies its Nsight Compute report out of the cache, under a name that no earlier result has taken. */
export function withReportIn(folder: string, result: Result, earlier: readonly Result[]): Result {
  const { profile } = result;
  if (profile?.reportPath === undefined) return result;
  const stemOf = (of: Result): string => fileNameOf([of.kernel, of.case ?? []].flat().join('_'));
  const sameNamed = earlier.filter((other) => stemOf(other) === stemOf(result)).length;
  const name = `${stemOf(result)}${sameNamed > 0 ? `-${sameNamed + 1}` : ''}.ncu-rep`;
  try {
    return {
      ...result,
      profile: { ...profile, reportPath: copyInto(resolve(folder), profile.reportPath, name) },
    };
  } catch (error) {
    return { ...result, profile: { ...profile, problem: problemOf(error) } };
  }
}
