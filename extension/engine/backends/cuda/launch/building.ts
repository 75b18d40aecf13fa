// Builds a launch, whichever way its annotation makes it.
import { isCall } from '../../../../core/launch/statements';
import { buildKernelLaunch, type Build } from '../build';
import { buildHostFunction } from '../hostFunction/building';
import type { LaunchRequest } from './lowering';

export function buildLaunch(request: LaunchRequest): Promise<Build> {
  const { statement } = request;
  return isCall(statement) ? buildHostFunction({ ...request, statement }) : buildKernelLaunch(request);
}
