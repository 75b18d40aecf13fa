import { headOf } from '../../core/history/record';
import { problemOf } from '../../core/result/failure';
import { ownerOf } from '../backends/backend';
import type { StageRequest } from '../gpu/services';
import { Repository } from '../store/git';
import { assemble, latestPreparation, type Stages } from './assemble';

/**
 * Puts a run into the history, unless it has no fingerprint or was cancelled before its time. If that fails,
 * the result stands and says so.
 */
export async function keepRun(
  stages: Stages,
  fingerprint: string | undefined,
  { services, settings }: StageRequest,
): Promise<Pick<Stages, 'history'>> {
  const preparation = latestPreparation(stages);
  if (fingerprint === undefined || !preparation) return {};
  // The history has each kernel's own work, and not what it shared with others.
  const result = assemble({ ...stages, sharedWork: undefined, sharedWriteBackUs: undefined });
  if (result.problem?.kind === 'cancelled') return {};
  const { benchmark } = preparation;
  const { source, overrides = [], origin, command, instance } = benchmark;
  const code = preparation.code();
  const commit = await Repository.holding(source.file, services.platform.environment)
    .commitOf('HEAD')
    .catch(() => undefined);
  const isAltered = overrides.length > 0 || instance !== undefined || (origin !== undefined && !command);
  const head = headOf(result, { ...ownerOf(benchmark), fingerprint, isAltered, commit });
  try {
    // A rank among several kernels means nothing without the others.
    const kept = { ...result, point: undefined };
    return { history: { id: await services.shared.history.add(head, kept, code, settings.historyLimitMib) } };
  } catch (error) {
    return { history: { problem: problemOf(error) } };
  }
}
