import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Scalar } from '../core/compile/scalars';
import type { Gpu, Health } from '../core/gpu/gpu';
import type { CallPlan, Dim3 } from '../core/launch/plan';
import type { Limits } from '../core/protocol/outputs';
import type { Records, Sample, Turn } from '../core/protocol/worker';

declare const handle: unique symbol;
export type GpuHandle = { readonly [handle]: 'gpu' };
export type KernelHandle = { readonly [handle]: 'kernel' };
export type HostCallHandle = { readonly [handle]: 'host call' };
export type CallHandle = { readonly [handle]: 'recorded call' };
export type MappingHandle = { readonly [handle]: 'mapping' };
export type TimerHandle = { readonly [handle]: 'timer' };

export type Work =
  | { readonly kernel: KernelHandle }
  | { readonly call: HostCallHandle }
  | { readonly recorded: CallHandle; readonly isReplay: boolean };

export interface Region {
  readonly address: bigint;
  readonly sizeBytes: number;
}

/** `lanes` adjacent scalars at `offsetBytes` in every `strideBytes` of a region. */
export type Layout = Record<'strideBytes' | 'offsetBytes' | 'lanes' | 'scalar', number>;

export interface Survey {
  readonly digest: bigint;
  readonly nanCount: number;
  readonly poisonCount: number;
  readonly fractionCount: number;
}

/** The values of `kl_scalar`. `kl_pattern` and `kl_mode` follow `PATTERNS` and `MODES`. */
export const NATIVE_SCALARS: Record<Scalar, number> = {
  bool: 0,
  i8: 0,
  u8: 0,
  i16: 1,
  u16: 1,
  i32: 2,
  u32: 2,
  i64: 3,
  u64: 3,
  e4m3: 4,
  e5m2: 5,
  f16: 6,
  bf16: 7,
  f32: 8,
  f64: 9,
};

/** The functions of native/addon. Their errors carry the core's `code`. */
export interface Addon {
  takeStandardOutput(): number;
  flushStandardOutput(): void;
  exitWhenInputCloses(): void;

  nvrtcVersion(library: string): string;
  nvrtcCompile(
    library: string,
    source: string,
    fileName: string,
    flags: string[],
  ): { status: number; log: string; ptx: string; cubin: Uint8Array };

  open(ordinal: number): GpuHandle;
  start(gpu: GpuHandle): void;
  describe(gpu: GpuHandle): Gpu;
  readHealth(gpu: GpuHandle): Health;

  acquireLock(gpu: GpuHandle, clockMhz: number): Turn;
  resumeLock(gpu: GpuHandle): Turn;
  restLock(gpu: GpuHandle): void;
  releaseLock(gpu: GpuHandle): void;

  allocate(gpu: GpuHandle, sizeBytes: number): Region;
  free(gpu: GpuHandle, region: Region): void;
  /** Maps memory at the regions' own addresses. */
  map(gpu: GpuHandle, regions: Region[]): MappingHandle;
  unmap(mapping: MappingHandle): void;
  set(gpu: GpuHandle, region: Region, byte: number): void;
  write(gpu: GpuHandle, region: Region, bytes: Uint8Array): void;
  read(gpu: GpuHandle, region: Region, bytes: Uint8Array): void;
  fill(
    gpu: GpuHandle,
    region: Region,
    fill: Layout & { pattern: number } & Record<'seed' | 'first' | 'span', bigint>,
  ): void;
  survey(gpu: GpuHandle, region: Region, scalar: number): Survey;
  copy(gpu: GpuHandle, from: Region, to: Region): void;
  dither(
    gpu: GpuHandle,
    region: Region,
    dither: Layout & Record<'seed' | 'mantissaBits', number> & { truncates?: boolean },
  ): void;
  /** Gives the fields of `kl_differences` in their order. */
  compare(
    gpu: GpuHandle,
    actual: Region,
    comparison: Layout &
      Limits &
      Record<'expected' | 'initial' | 'movement' | 'rival', bigint> & { isSigned: boolean },
  ): Float64Array;
  timeCopies(gpu: GpuHandle, sizeBytes: number, count: number): number[];

  loadKernel(gpu: GpuHandle, cubin: Uint8Array, symbol: string): KernelHandle;
  findVariable(kernel: KernelHandle, symbol: string): Region;
  /** Returns the blocks that fit on an SM. */
  configureKernel(
    kernel: KernelHandle,
    launch: {
      grid: Dim3;
      block: Dim3;
      cluster: Dim3;
      sharedBytes: number;
      cooperative: boolean;
      carveoutPercent?: number | undefined;
      parameters: Uint8Array[];
    },
  ): number;
  unloadKernel(kernel: KernelHandle): void;
  loadHostCall(gpu: GpuHandle, libraries: string[], parameters: Uint8Array[]): HostCallHandle;
  unloadHostCall(call: HostCallHandle): void;
  loadCall(
    gpu: GpuHandle,
    call: Omit<CallPlan, 'swaps'> & {
      swaps: { replaces: string; kernel: KernelHandle }[];
      parameters: Uint8Array[];
    },
  ): CallHandle;
  /** Gives a `CallOutcome` as JSON. The call ends after its first launch of `last`, with at most that grid. */
  runCall(
    call: CallHandle,
    request: { isRecorded: boolean; last?: { symbol: string; grid: Dim3 } | undefined },
  ): string;
  /** Makes replays stop after this many steps. */
  limitSteps(call: CallHandle, count: number): void;
  /** Puts the call's own memory back as its first step found it. */
  restoreCall(call: CallHandle): void;
  unloadCall(call: CallHandle): void;
  /** Gives the 128 bytes of a tensor map another address, in place. */
  moveTensorMap(map: Uint8Array, address: bigint): void;
  runOnce(gpu: GpuHandle, work: Work): void;

  createTimer(gpu: GpuHandle, works: Work[], buffers: (Region & { restore: boolean })[]): TimerHandle;
  sample(
    timer: TimerHandle,
    sampling: Record<'mode' | 'work' | 'sampleCount' | 'launchesPerSample' | 'samplesPerFloor', number> & {
      gated: boolean;
      timesFlush?: boolean | undefined;
      startsDirty?: boolean | undefined;
    },
  ): Sample[];
  destroyTimer(timer: TimerHandle): void;

  /** Returns the host's time in microseconds. */
  timeBurst(gpu: GpuHandle, work: Work, launches: number): number;
  recordBurst(gpu: GpuHandle, work: Work, launches: number, cupti: string): Records;
}

/** The build puts the addon beside the bundled entries. */
export const addon = createRequire(__filename)(join(__dirname, 'kernel_lens.node')) as Addon;
