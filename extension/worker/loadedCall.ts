import { readFileSync, rmSync } from 'node:fs';
import { explainNativeError } from '../core/gpu/driverErrors';
import { callOutcomeSchema, type CallOutcome, type RecordedCall } from '../core/hostFunction/outcome';
import type { CallPlan, KernelCode } from '../core/launch/plan';
import { addon, type CallHandle, type GpuHandle, type KernelHandle, type Region, type Work } from './addon';
import { surveyOf, type LiveBuffer } from './buffers';
import { copyLibrary } from './libraryCopy';

/** How often the function and its replay are compared again before a difference counts. */
const RETRIES = 3;

const REPLAY_DIFFERS = { code: 'KL_REPLAY_DIFFERS', message: '' };

/** A host function in the worker. Outputs always come from the function itself, and only samples replay it. */
export class LoadedCall {
  /** The kernels that are swapped in, in the plan's order. */
  readonly kernels: KernelHandle[] = [];
  private readonly handle: CallHandle;
  private readonly copyPath: string;
  private recorded: RecordedCall | undefined;

  constructor(
    private readonly gpu: GpuHandle,
    private readonly code: KernelCode & { call: CallPlan },
    parameters: Uint8Array[],
    private readonly buffers: readonly LiveBuffer[],
  ) {
    const { call } = code;
    this.copyPath = copyLibrary(call.library);
    try {
      const swaps = call.swaps.map(({ replaces, symbol, binaryPath = code.binaryPath }) => {
        const kernel = addon.loadKernel(gpu, readFileSync(binaryPath), symbol);
        this.kernels.push(kernel);
        return { replaces, kernel };
      });
      this.handle = addon.loadCall(gpu, { ...call, library: this.copyPath, swaps, parameters });
    } catch (error) {
      this.unloadFiles();
      throw error;
    }
  }

  /** The work that runs the function. It ends the last recording. */
  get work(): Work {
    this.recorded = undefined;
    return { recorded: this.handle, isReplay: false };
  }

  /** Runs the function once under a tool. */
  runForTool(): void {
    const { call, grid } = this.code;
    const { error } = this.run(false, call.endsAt === undefined ? undefined : { symbol: call.endsAt, grid });
    if (error) throw explainNativeError(error.code, error.message);
  }

  /** The work that replays the function, and the memory of its own that this changes. */
  replay(): { work: Work; restored: Region[] } {
    const { error, restored } = this.recorded ?? this.record();
    if (error) throw explainNativeError(error.code, error.message);
    addon.restoreCall(this.handle);
    return {
      work: { recorded: this.handle, isReplay: true },
      restored: restored.map(({ address, sizeBytes }) => ({ address: BigInt(address), sizeBytes })),
    };
  }

  limitSteps(count = Number.MAX_SAFE_INTEGER): void {
    addon.limitSteps(this.handle, count);
  }

  /** Records the function's second call, since the first may do what later ones do not. It leaves fresh buffers. */
  record(): RecordedCall {
    this.refill();
    const first = this.run(false);
    if (first.error) return { ...first, firstSteps: first.steps };
    const called = new Set([this.takeOutput()]);
    const replayed = new Set<string>();
    for (let retries = 0; ; retries++) {
      const outcome = { ...this.run(true), firstSteps: first.steps };
      if (outcome.error) return outcome;
      called.add(this.takeOutput());
      addon.restoreCall(this.handle);
      addon.runOnce(this.gpu, { recorded: this.handle, isReplay: true });
      replayed.add(this.takeOutput());
      // A function whose own output varies cannot show that its replay lacks some work.
      const isFaithful = called.size > 1 || [...called].some((output) => replayed.has(output));
      if (isFaithful) return (this.recorded = outcome);
      if (retries === RETRIES) return { ...outcome, error: REPLAY_DIFFERS };
    }
  }

  unload(): void {
    addon.unloadCall(this.handle);
    this.unloadFiles();
  }

  private run(isRecorded: boolean, last?: Parameters<typeof addon.runCall>[1]['last']): CallOutcome {
    return callOutcomeSchema.parse(JSON.parse(addon.runCall(this.handle, { isRecorded, last })));
  }

  /** Gives a digest of the buffers, and fills them again. */
  private takeOutput(): string {
    const digests = this.buffers.map((buffer) => surveyOf(this.gpu, buffer).digest);
    this.refill();
    return digests.join();
  }

  private refill(): void {
    for (const { refill } of this.buffers) refill();
  }

  private unloadFiles(): void {
    for (const kernel of this.kernels) addon.unloadKernel(kernel);
    rmSync(this.copyPath, { force: true });
  }
}
