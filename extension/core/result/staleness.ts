// Why a result is shown as stale.
import type { Dependency, Result } from './result';

/** The stamp of the first file that a result does not follow. It stands for all the rest, which may have changed. */
export const UNFOLLOWED = 'unfollowed';

export const isUnfollowed = ({ stamp }: Dependency): boolean => stamp === UNFOLLOWED;

export const usesTooManyFiles = (result: Result | undefined): boolean =>
  result?.dependencies?.some(isUnfollowed) ?? false;

/** A clause that begins in lower case. */
export function whyStale(result: Result | undefined): string {
  return usesTooManyFiles(result)
    ? 'it read too many files to follow, so its data may have changed'
    : 'the code or its data has changed';
}
