import { readFileSync } from 'node:fs';
import type { KernelCode } from '../core/launch/plan';
import { addon, type GpuHandle, type KernelHandle, type Region, type Work } from './addon';
import type { LiveBuffer } from './buffers';
import { LoadedCall } from './loadedCall';

/** The code of a launch in the worker: a kernel, or a host function that launches it. */
export class LoadedCode {
  /** Absent for a host function. */
  readonly kernel: KernelHandle | undefined;
  /** Present for a host function, once it has its parameters. */
  call: LoadedCall | undefined;

  constructor(
    private readonly gpu: GpuHandle,
    private readonly code: KernelCode,
  ) {
    this.kernel = code.call ? undefined : addon.loadKernel(gpu, readFileSync(code.binaryPath), code.symbol);
  }

  /**
   * Gives the blocks that fit on an SM, or 0 if only running the code can show that. A host function is loaded
   * anew for other parameters.
   */
  configure(parameters: Uint8Array[], buffers: readonly LiveBuffer[]): number {
    const { gpu, code, kernel } = this;
    if (kernel)
      return addon.configureKernel(kernel, { ...code, cluster: code.cluster ?? [0, 0, 0], parameters });
    this.call?.unload();
    this.call = undefined;
    if (code.call) this.call = new LoadedCall(gpu, { ...code, call: code.call }, parameters, buffers);
    return 0;
  }

  /** The work whose output counts. */
  get work(): Work {
    if (this.call) return this.call.work;
    if (!this.kernel) throw new Error('The code has no parameters yet.');
    return { kernel: this.kernel };
  }

  /** The work that is timed, and the memory besides the buffers that it changes. */
  timed(): { work: Work; restored: Region[] } {
    return this.call?.replay() ?? { work: this.work, restored: [] };
  }

  unload(): void {
    this.call?.unload();
    if (this.kernel) addon.unloadKernel(this.kernel);
  }
}
