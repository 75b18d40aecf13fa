import { readFileSync } from 'node:fs';
import type { ReferencePlan } from '../core/launch/plan';
import { addon, type GpuHandle, type Work } from './addon';
import { runAndFindWritten, type LiveBuffer, type Regions } from './buffers';
import { fillerOf, linkPointers } from './filling';

/** A reference on the GPU, on the kernel's own buffers. */
export class PreparedReference {
  work: Work | undefined;
  buffers: LiveBuffer[] = [];

  constructor(
    private readonly gpu: GpuHandle,
    private readonly memory: Regions,
    readonly plan: ReferencePlan,
    private readonly kernelBuffers: readonly LiveBuffer[],
  ) {}

  /** Runs the reference on fresh inputs, and refills them afterwards. Returns which buffers it wrote. */
  run(): boolean[] {
    const work = this.load();
    const written = runAndFindWritten(this.gpu, work, this.buffers);
    for (const buffer of this.buffers.filter((_, i) => written[i])) {
      buffer.needsRestoring = true;
      buffer.refill();
    }
    return written;
  }

  unload(): void {
    if (this.work && 'kernel' in this.work) addon.unloadKernel(this.work.kernel);
    else if (this.work) addon.unloadHostCall(this.work.call);
  }

  private load(): Work {
    const { gpu } = this;
    const { code, allocations, parameters: packed } = this.plan;
    const kernel =
      code.kind === 'cuda' ? addon.loadKernel(gpu, readFileSync(code.binaryPath), code.symbol) : undefined;
    this.work = kernel && { kernel };
    const placed = allocations.map((allocation) => {
      const shared = allocation.isShared ? this.kernelBuffers[allocation.pairedWith ?? -1] : undefined;
      return { allocation, shared, region: shared?.region ?? this.memory.place(allocation, kernel) };
    });
    const regions = placed.map(({ region }) => region);
    this.buffers = placed.map(({ allocation, shared, region }) => {
      if (shared) return shared;
      const refill = fillerOf(gpu, allocation, region, regions);
      refill();
      return { allocation, region, refill, needsRestoring: false };
    });
    const parameters = packed.map((each) => linkPointers(each, regions));
    if (kernel && code.kind === 'cuda')
      addon.configureKernel(kernel, { ...code, cluster: code.cluster ?? [0, 0, 0], parameters });
    return (this.work ??= {
      call: addon.loadHostCall(gpu, code.kind === 'host' ? code.libraries : [], parameters),
    });
  }
}
