// Assembles PTX in a process of its own, which holds no GPU and can be cancelled at once.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { StageRequest } from '../gpu/services';
import { runTool } from '../system/processes';
import { findBinaryTools } from './toolchain';

const TIMEOUT_MS = 30_000;

export interface AssembleRequest extends StageRequest {
  /** A part of the installation whose `ptxas` comes first. */
  readonly beside?: string | undefined;
  /** The interpreter whose Triton has a `ptxas`. */
  readonly python?: string | undefined;
}

/** Gives a file in `scratch` that the driver can load. If no `ptxas` takes the PTX, that is the PTX itself. */
export async function assemblePtx(ptx: string, scratch: string, request: AssembleRequest): Promise<string> {
  const { services, settings, folder, beside, python, signal } = request;
  const { environment } = services.platform;
  const [source, binary] = [join(scratch, 'kernel.ptx'), join(scratch, 'kernel.cubin')];
  writeFileSync(source, ptx);
  const args = [`--gpu-name=${/^\.target\s+(\w+)/m.exec(ptx)?.[1] ?? ''}`, '--output-file', binary, source];
  for (const ptxas of findBinaryTools('ptxas', { ...settings, folder, beside }, environment, python))
    if ((await runTool(ptxas, args, { environment, signal, timeoutMs: TIMEOUT_MS })).succeeded) return binary;
  // The driver reads PTX as a C string.
  writeFileSync(source, `${ptx}\0`);
  return source;
}
