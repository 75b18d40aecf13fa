// The stage that counts a timed launch's work.
import type { Counts } from '../../core/counts/counts';
import { problemOf } from '../../core/result/failure';
import type { Result } from '../../core/result/result';
import { logUnexpected } from '../backends/failures';
import type { Prepared } from '../backends/prepared';
import type { StageRequest } from '../gpu/services';

/** It never throws, and a failure leaves the time as it is. */
export async function countWork(
  prepared: Prepared,
  result: Result,
  request: StageRequest,
): Promise<Counts | undefined> {
  if (!request.settings.countWork || !result.timing) return undefined;
  try {
    return await prepared.count?.(result, request);
  } catch (error) {
    logUnexpected(request.services.platform, error);
    return request.signal?.aborted ? undefined : { problem: problemOf(error) };
  }
}
