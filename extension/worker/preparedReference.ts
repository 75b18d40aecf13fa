import { rmSync } from 'node:fs';
import type { Packed, ReferencePlan } from '../core/launch/plan';
import { addon, type GpuHandle, type HostCallHandle, type Region, type Work } from './addon';
import { runAndFindWritten, type LiveBuffer, type Regions } from './buffers';
import { fillerOf, linkPointers } from './filling';
import { copyLibrary } from './libraryCopy';
import { LoadedCode } from './loadedCode';

/** A reference on the GPU, on the kernel's own buffers. */
export class PreparedReference {
  buffers: LiveBuffer[] = [];
  private code: LoadedCode | undefined;
  private call: HostCallHandle | undefined;
  private copyPath: string | undefined;

  constructor(
    private readonly gpu: GpuHandle,
    private readonly memory: Regions,
    readonly plan: ReferencePlan,
    private readonly kernelBuffers: readonly LiveBuffer[],
  ) {}

  /** Runs the reference on fresh inputs, and refills them afterwards. Returns which buffers it wrote. */
  run(): boolean[] {
    this.load();
    const written = runAndFindWritten(this.gpu, this.work, this.buffers);
    for (const buffer of this.buffers.filter((_, i) => written[i])) {
      buffer.needsRestoring = true;
      buffer.refill();
    }
    return written;
  }

  get work(): Work {
    if (this.code) return this.code.work;
    if (!this.call) throw new Error('The reference is not loaded.');
    return { call: this.call };
  }

  timed(): { work: Work; restored: Region[] } {
    return this.code?.timed() ?? { work: this.work, restored: [] };
  }

  unload(): void {
    this.code?.unload();
    this.unloadCall();
  }

  /** A host call is loaded anew for other parameters. */
  configure(packed: readonly Packed[]): void {
    const { code } = this.plan;
    const regions = this.buffers.map(({ region }) => region);
    const parameters = packed.map((each) => linkPointers(each, regions));
    if (code.kind === 'cuda') return void this.code?.configure(parameters, this.buffers);
    this.unloadCall();
    const own = code.libraries.at(-1) ?? '';
    this.copyPath = code.hasUserCode ? copyLibrary(own) : undefined;
    this.call = addon.loadHostCall(this.gpu, code.libraries.with(-1, this.copyPath ?? own), parameters);
  }

  private unloadCall(): void {
    if (this.call) addon.unloadHostCall(this.call);
    this.call = undefined;
    if (this.copyPath) rmSync(this.copyPath, { force: true });
  }

  private load(): void {
    const { gpu } = this;
    const { code, allocations, parameters } = this.plan;
    this.code = code.kind === 'cuda' ? new LoadedCode(gpu, code) : undefined;
    const kernel = this.code?.kernel;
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
    this.configure(parameters);
  }
}
