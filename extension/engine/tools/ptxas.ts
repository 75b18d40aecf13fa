// Assembles PTX in a process of its own, which holds no GPU and can be cancelled at once.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withDriversVersion } from '../../core/compile/releases';
import type { Gpu } from '../../core/gpu/gpu';
import { Failure } from '../../core/result/failure';
import type { StageRequest } from '../gpu/services';
import { runTool } from '../system/processes';
import { findBinaryTools } from './toolchain';

const TIMEOUT_MS = 20_000;
const IS_TOO_OLD = /Unsupported \.version|is not defined for option 'gpu-name'/;

export interface AssembleRequest extends StageRequest {
  readonly gpu: Gpu;
  /** A part of the installation whose `ptxas` comes first. */
  readonly beside?: string | undefined;
  /** The interpreter whose Triton has a `ptxas`. */
  readonly python?: string | undefined;
}

/** Gives a file in `scratch` that the driver can load. If there is no `ptxas` that is new enough, that is the PTX itself. */
export async function assemblePtx(ptx: string, scratch: string, request: AssembleRequest): Promise<string> {
  const { services, settings, folder, beside, python, signal } = request;
  const { environment } = services.platform;
  const [source, binary] = [join(scratch, 'kernel.ptx'), join(scratch, 'kernel.cubin')];
  writeFileSync(source, ptx);
  const args = [`--gpu-name=${/^\.target\s+(\w+)/m.exec(ptx)?.[1] ?? ''}`, '--output-file', binary, source];
  for (const ptxas of findBinaryTools('ptxas', { ...settings, folder, beside }, environment, python)) {
    const { succeeded, output, ending } = await runTool(ptxas, args, {
      environment,
      signal,
      timeoutMs: TIMEOUT_MS,
    });
    if (succeeded) return binary;
    if (IS_TOO_OLD.test(output)) continue;
    const reason = /(?:error|fatal)\s*: (.*)/.exec(output)?.[1]?.slice(0, 300) ?? `It ${ending}.`;
    throw new Failure('compile', `ptxas failed: ${reason}`, '');
  }
  // The driver reads PTX as a C string.
  writeFileSync(source, `${withDriversVersion(ptx, request.gpu.driverCudaVersion)}\0`);
  return source;
}
