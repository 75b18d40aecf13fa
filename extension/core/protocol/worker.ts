// What the measuring worker serves. A run is acquire, prepare, perhaps reference, check, any number of
// sample, then collect with the requests of outputs.ts, and release. A sweep releases once, at its end. A recording has burst and record in place of check and sample.
import * as z from 'zod/mini';
import { gpuSchema, healthSchema } from '../gpu/gpu';
import { recordedCallSchema } from '../hostFunction/outcome';
import { expectationSchema, fillSchema, packedSchema, planSchema, referencePlanSchema } from '../launch/plan';
import { MODES } from '../result/result';
import { method } from './method';
import { partSchema } from './outputs';

const nothing = z.object({});

/** Loads the driver and describes a GPU, but makes no context yet. */
export const open = method('open', z.object({ ordinal: z.number() }), gpuSchema);

/** Makes the context, which otherwise `prepare` does. */
export const start = method('start', nothing, nothing);

export const readHealth = method('health', nothing, healthSchema);

/** If another process has the GPU, `holder` names it, or is empty if it is unknown. */
const turnSchema = z.object({ isOurs: z.boolean(), holder: z.string() });
export type Turn = z.infer<typeof turnSchema>;

/**
 * Takes the GPU's lock, which all workers on the machine share, if it is free. While the worker has the lock,
 * it holds the SM clock at `clockMhz`, unless that is 0. The worker may lend the lock out before `release`. A
 * request that needs the GPU then waits for the lock, and reports that with `WAITING`.
 */
export const acquire = method('acquire', z.object({ clockMhz: z.number() }), turnSchema);

export const LOCK_POLL_MS = 25;

/** Loads the kernel and fills its buffers. Addresses are decimal text. */
export const prepare = method(
  'prepare',
  z.object({ plan: planSchema, leaveEmptyUnwritten: z.boolean() }),
  z.object({ addresses: z.array(z.string()), blocksPerSm: z.number() }),
);

/** Runs a reference on the fresh inputs. Says which of its allocations it wrote. */
export const reference = method(
  'reference',
  z.object({ plan: referencePlanSchema }),
  z.object({ written: z.array(z.boolean()) }),
);

const outcomeSchema = z.object({
  /** One for each allocation, or none without a survey. Counts are of scalars. */
  buffers: z.array(z.object({ written: z.boolean(), newNanCount: z.number(), poisonCount: z.number() })),
  repeatChanges: z.boolean(),
});
export type Outcome = z.infer<typeof outcomeSchema>;

/**
 * Launches on fresh inputs and waits. `once` then surveys the buffers, and `twice` also finds out
 * whether a second launch changes them again. Sampling needs one of the two.
 */
export const check = method('check', z.object({ survey: z.enum(['none', 'once', 'twice']) }), outcomeSchema);

/** Runs a plan's host function, and records the GPU work that the samples replay. Its error is in the reply. */
export const recordCall = method('recordCall', nothing, recordedCallSchema);

const collectionSchema = z.object({
  /** 0 for the annotation's own inputs. Another number gives them other random values. */
  variant: z.number(),
  /** A capture's result, which is expected in place of a reference's. */
  expectations: z.optional(z.array(expectationSchema)),
  /** Whether to compare the captured launch's own rerun with that result, instead of the replay. */
  ofRerun: z.optional(z.boolean()),
  /** Other contents for some of the kernel's allocations, and for the reference's that are paired with them. */
  fills: z.optional(z.array(z.object({ allocation: z.number(), fill: fillSchema }))),
  /** Other parameters for the kernel and for the reference. */
  parameters: z.optional(z.object({ ours: z.array(packedSchema), theirs: z.array(packedSchema) })),
  /** If present, the floats in both sides' buffers keep only this many bits of their mantissas. */
  mantissaBits: z.optional(z.number()),
  /** Whether the variables of both modules that the annotation does not fill stay as one run has left them. */
  isRepeat: z.optional(z.boolean()),
  /** Whether to leave out the values of a blank buffer that the reference does not write. */
  skipsUnwritten: z.optional(z.boolean()),
});
export type Collection = z.infer<typeof collectionSchema>;

/** After the samples: launches once more as a sample does, on fresh inputs, and keeps both sides' outputs. */
export const collect = method('collect', collectionSchema, z.array(partSchema));

/** Launches twice on fresh inputs, and says for each allocation whether the two left it different. */
export const repeat = method('repeat', z.object({}), z.object({ differs: z.array(z.boolean()) }));

const sampleRequestSchema = z.object({
  of: z.enum(['kernel', 'reference']),
  mode: z.enum(MODES),
  sampleCount: z.number(),
  launchesPerSample: z.number(),
  /** The floor is read with the first sample, and then this often. */
  samplesPerFloor: z.number(),
  gated: z.boolean(),
  /** In `cold` mode: whether to evict L2 after each launch too, and to time that. */
  timesFlush: z.optional(z.boolean()),
  /** With `timesFlush`: whether the launch finds L2 full of other output that has yet to be written back. */
  startsDirty: z.optional(z.boolean()),
  /** For a host function: how many of its first steps to time, if not all. */
  steps: z.optional(z.number()),
});
export type SampleRequest = z.infer<typeof sampleRequestSchema>;

/** Raw times of all a sample's launches, and of the same sample around an empty kernel. */
const sampleSchema = z.object({
  deviceUs: z.number(),
  floorUs: z.optional(z.number()),
  hostUs: z.number(),
  smClockMhz: z.number(),
  /** If the clock was read for this sample, how long the 20 µs probe kernel was seen unfinished. */
  probeWaitUs: z.optional(z.number()),
  /** The evictions that followed the launch and the empty kernel, if they were timed. */
  flushUs: z.optional(z.number()),
  floorFlushUs: z.optional(z.number()),
});
export type Sample = z.infer<typeof sampleSchema>;

export const sample = method('sample', sampleRequestSchema, z.array(sampleSchema));

/** The times of device-to-device copies, in memory of their own. */
export const timeCopies = method(
  'copies',
  z.object({ sizeBytes: z.number(), count: z.number() }),
  z.array(z.number()),
);

/** Fills the buffers again, then launches back to back and waits. The time is the host's, without the fill. */
export const burst = method('burst', z.object({ launches: z.number() }), z.object({ wallUs: z.number() }));

/** Times count from the start of the first record. A launch's call has its kernel's correlation. */
const interval = { startNs: z.number(), endNs: z.number(), correlation: z.number() };
const recordsSchema = z.object({
  kernels: z.array(
    z.object({ ...interval, stream: z.number(), grid: z.array(z.number()), block: z.array(z.number()) }),
  ),
  calls: z.array(z.object({ ...interval, name: z.string(), process: z.number(), thread: z.number() })),
  droppedCount: z.number(),
});
export type Records = z.infer<typeof recordsSchema>;

/** Records a burst with the CUPTI library at `cupti`. Afterwards the worker must not be used for timing. */
export const record = method('record', z.object({ cupti: z.string(), launches: z.number() }), recordsSchema);

/** Frees what `prepare` made, and gives up the lock. */
export const release = method('release', nothing, nothing);
