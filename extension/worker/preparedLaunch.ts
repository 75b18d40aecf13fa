import type { Packed, Plan, ReferencePlan } from '../core/launch/plan';
import type { OutputSample } from '../core/protocol/counting';
import type { Collection, Outcome, Records, Sample, SampleRequest } from '../core/protocol/worker';
import { MODES } from '../core/result/result';
import { addon, type GpuHandle, type Survey, type TimerHandle } from './addon';
import { surveyOf, type LiveBuffer, type Regions } from './buffers';
import type { Collected } from './collected';
import { collectWithReference, collectWithSaved } from './collecting';
import { sampleOf } from './counting';
import { fillerOf, linkPointers } from './filling';
import { LoadedCode } from './loadedCode';
import { PreparedReference } from './preparedReference';
import { Moves } from './savedMemory';

/** For each buffer, whether the two surveys found other contents in it. */
const differing = (one: readonly Survey[], other: readonly Survey[]): boolean[] =>
  one.map(({ digest }, i) => digest !== other[i]?.digest);

/** A plan on the GPU: its kernel, its buffers, its reference and its timer. */
export class PreparedLaunch {
  readonly code: LoadedCode;
  private buffers: LiveBuffer[] = [];
  private moves = new Moves([], []);
  private reference: PreparedReference | undefined;
  private timer: TimerHandle | undefined;
  private freeCollected: (() => void) | undefined;
  private hasOtherParameters = false;
  collected: Collected | undefined;

  constructor(
    private readonly gpu: GpuHandle,
    private readonly memory: Regions,
    private readonly plan: Plan,
  ) {
    this.code = new LoadedCode(gpu, plan);
  }

  load(leaveEmptyUnwritten: boolean): { addresses: string[]; blocksPerSm: number } {
    const { gpu, plan } = this;
    const { kernel } = this.code;
    this.memory.mapFor(plan);
    const placed = plan.allocations.map((allocation) => ({
      allocation,
      region: this.memory.place(allocation, kernel),
    }));
    const regions = placed.map(({ region }) => region);
    this.moves = new Moves(plan.allocations, regions, plan.tensorMaps);
    this.buffers = placed.map(({ allocation, region }) => ({
      allocation,
      region,
      refill: fillerOf(gpu, allocation, region, regions, this.moves),
      needsRestoring: false,
    }));
    for (const { allocation, refill } of this.buffers) {
      if (!(leaveEmptyUnwritten && allocation.fill.kind === 'poison')) refill();
    }
    const blocksPerSm = this.configure(plan.parameters);
    return { addresses: regions.map(({ address }) => String(address)), blocksPerSm };
  }

  private configure(given: readonly Packed[]): number {
    const regions = this.buffers.map(({ region }) => region);
    const parameters = given.map((packed) => {
      const bytes = linkPointers(packed, regions);
      this.moves.findMaps(Buffer.from(packed.hex, 'hex'))(bytes);
      return bytes;
    });
    return this.code.configure(parameters, this.buffers);
  }

  /** Gives both sides other parameters, or else their own again. */
  private useParameters(other: Collection['parameters']): void {
    if (!other && !this.hasOtherParameters) return;
    this.hasOtherParameters = true;
    this.configure(other?.ours ?? this.plan.parameters);
    this.reference?.configure(other?.theirs ?? this.reference.plan.parameters);
    this.hasOtherParameters = other !== undefined;
  }

  runReference(plan: ReferencePlan): { written: boolean[] } {
    // The reference is stored before it loads, so that `unload` frees whatever a failed load leaves.
    this.reference = new PreparedReference(this.gpu, this.memory, plan, this.buffers);
    return { written: this.reference.run() };
  }

  check(survey: 'none' | 'once' | 'twice'): Outcome {
    if (survey === 'none') {
      if (this.code.call) this.code.call.runForTool();
      else addon.runOnce(this.gpu, this.code.work);
      return { buffers: [], repeatChanges: false };
    }
    const before = this.survey();
    const changesIn = (surveys: readonly Survey[]): boolean[] => differing(surveys, before);
    const after = this.runAndSurvey();
    const again = survey === 'twice' ? this.runAndSurvey() : after;
    const written = changesIn(after).map((changed, i) => changed || again[i]?.digest !== before[i]?.digest);
    this.refill(written);
    this.buffers.forEach((buffer, i) => (buffer.needsRestoring ||= written[i] ?? false));
    return {
      buffers: written.map((isWritten, i) => ({
        written: isWritten,
        newNanCount: Math.max((after[i]?.nanCount ?? 0) - (before[i]?.nanCount ?? 0), 0),
        poisonCount: after[i]?.poisonCount ?? 0,
      })),
      repeatChanges: differing(again, after).includes(true),
    };
  }

  collect({ expectations, ofRerun, ...collection }: Collection): Collected {
    const { gpu, memory, buffers, reference, timer } = this;
    // Destroy the timer, so that its copies of the buffers make room for the ones that are collected.
    this.timer = undefined;
    if (timer) addon.destroyTimer(timer);
    this.freeCollected?.();
    this.freeCollected = memory.mark();
    this.useParameters(collection.parameters);
    const { variant } = collection;
    const isFirst = !this.collected && variant === 0;
    for (const { needsRestoring, refill } of new Set([...buffers, ...(reference?.buffers ?? [])]))
      if (needsRestoring || !isFirst) refill(variant);
    const launch = { gpu, memory, work: this.code.work, buffers };
    return (this.collected =
      reference && !expectations
        ? collectWithReference(launch, reference, collection)
        : collectWithSaved(launch, expectations ?? [], this.moves, ofRerun ?? false));
  }

  repeat(): { differs: boolean[] } {
    const [before, first] = [this.survey(), this.runAndSurvey()];
    return { differs: differing(first, this.refill(differing(before, first)).runAndSurvey()) };
  }

  /** Launches once, and samples the buffers that this changed. */
  sampleOutputs(): OutputSample[] {
    const [before, after] = [this.survey(), this.runAndSurvey()];
    const written = differing(before, after);
    return this.buffers.flatMap((buffer, i) =>
      written[i] ? sampleOf(this.gpu, buffer, after[i]?.digest ?? 0n) : [],
    );
  }

  private refill(chosen: readonly boolean[]): this {
    for (const [i, { refill }] of this.buffers.entries()) if (chosen[i]) refill();
    return this;
  }

  private survey(): Survey[] {
    return this.buffers.map((buffer) => surveyOf(this.gpu, buffer));
  }

  private runAndSurvey(): Survey[] {
    addon.runOnce(this.gpu, this.code.work);
    return this.survey();
  }

  sample({ of, mode, steps, ...request }: SampleRequest): Sample[] {
    this.timer ??= this.createTimer();
    this.code.call?.limitSteps(steps);
    return addon.sample(this.timer, { ...request, work: of === 'kernel' ? 0 : 1, mode: MODES.indexOf(mode) });
  }

  private createTimer(): TimerHandle {
    const { reference } = this;
    const sides = [this.code.timed(), ...(reference ? [reference.timed()] : [])];
    const buffers = [...new Set([...(reference?.buffers ?? []), ...this.buffers])];
    return addon.createTimer(
      this.gpu,
      sides.map(({ work }) => work),
      [
        ...buffers.map(({ region, needsRestoring }) => ({ ...region, restore: needsRestoring })),
        ...sides.flatMap(({ restored }) => restored.map((region) => ({ ...region, restore: true }))),
      ],
    );
  }

  burst(launches: number): { wallUs: number } {
    for (const { refill } of this.buffers) refill();
    return { wallUs: addon.timeBurst(this.gpu, this.code.timed().work, launches) };
  }

  record(launches: number, cupti: string): Records {
    for (const { refill } of this.buffers) refill();
    return addon.recordBurst(this.gpu, this.code.timed().work, launches, cupti);
  }

  /** Unloads the launch. Its regions are not freed here, since `Regions` owns them. */
  unload(): void {
    if (this.timer) addon.destroyTimer(this.timer);
    this.reference?.unload();
    this.code.unload();
  }
}
