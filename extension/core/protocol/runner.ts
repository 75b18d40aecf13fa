// What the Python runner serves, besides the worker's open, acquire, health, copies, burst and release.
// A run is begin, prepare, perhaps reference, warm, check, any number of sample, then collect with the
// requests of outputs.ts, and release.
import * as z from 'zod/mini';
import { array, boolean, number, object, optional, string } from 'zod/mini';
import { lostSchema } from '../call/call';
import { SCALARS } from '../compile/scalars';
import { limitsSchema } from '../gpu/gpu';
import { dim3Schema } from '../launch/plan';
import { OTHER_VALUES } from '../reference/neutralInputs';
import {
  argumentSchema,
  compilerSchema,
  dependencySchema,
  MODES,
  pythonSchema,
  variableSchema,
} from '../result/result';
import { PEAK_NAMES } from '../roofline/peaks';
import { method } from './method';
import { partSchema } from './outputs';
import { sample as workerSample } from './worker';

const nothing = object({});
const amount = optional(number());
const variables = z.record(string(), variableSchema);
export const siteSchema = object({ file: string(), line: number() });

/** A statement of a later rank replaces an earlier one's assignment to the same name. */
const statementSchema = object({
  text: string(),
  line: number(),
  column: number(),
  rank: z.enum(['inferred', 'shared', 'case', 'override']),
});

/** The plan of a Python call, which holds the source text that makes the call. */
export const planSchema = object({
  source: object({ file: string(), text: string(), folder: string(), unsaved: z.record(string(), string()) }),
  kernel: object({
    name: string(),
    qualifiedName: string(),
    language: z.enum(['triton', 'python', 'cuda']),
    isReport: boolean(),
    /** The lines of the kernel's first decorator and of its `def`. */
    firstLine: number(),
    line: number(),
  }),
  statements: array(statementSchema),
  /** The folders of the user's project. */
  project: z._default(array(string()), []),
  /** Whether the user has named what runs, in an annotation or a command. Other code may change no file. */
  isApproved: z._default(boolean(), false),
  /** The folder of a saved launch, used if the statements have no launch. */
  capture: optional(string()),
  /** Whether the file is run until it launches the kernel, which stands in a string. */
  isOfScript: optional(boolean()),
  /** An index for each axis. Without it, the first point that `where` keeps. */
  point: optional(array(number())),
  /** The configuration that each kernel's autotuner must choose, by kernel. */
  choices: optional(z.record(string(), string())),
});
export type CallPlan = z.infer<typeof planSchema>;
const withPlan = object({ plan: planSchema });

export const ROLES = ['time', 'profile', 'check', 'offline', 'ahead'] as const;

/** Imports PyTorch. An `offline` or `ahead` runner uses no GPU, and assumes one with `limits`. */
export const begin = method('begin', object({ limits: limitsSchema, role: z.enum(ROLES) }), pythonSchema);

/** Whether running the file could launch the kernel. It needs no `begin`. */
export const isScript = method('isScript', withPlan, boolean());

const inferredSchema = object({
  annotation: optional(string()),
  reason: optional(string()),
  site: optional(siteSchema),
  assumptions: optional(array(string())),
  /** Whether the kernel accepts the types that it is given through its wrapper. */
  compiles: optional(boolean()),
});
export type Inferred = z.infer<typeof inferredSchema>;

/** `callers` are the other files whose functions lead to the kernel. */
export const infer = method('infer', z.extend(withPlan, { callers: array(string()) }), inferredSchema);

/** What the kernel does with the values behind each pointer, which is all that `infer` takes types from. */
export const pointerUses = method('pointerUses', withPlan, z.record(string(), string()));

/** Runs the file until it launches a kernel of a string, if it may do so. There is no site if it does not. */
export const findInScript = method('findInScript', withPlan, object({ site: optional(siteSchema) }));

/** Without a GPU: runs the file until it has passed the kernel's string to a library. */
export const passStringOn = method('passStringOn', withPlan, nothing);

/** The user's files that the loaded code has read, the native libraries that are new since the last call, and the user's modules. */
export const usedFiles = method(
  'usedFiles',
  nothing,
  object({
    dependencies: array(dependencySchema),
    libraries: array(dependencySchema),
    modules: array(dependencySchema),
    /** The revisions of the extensions that are loaded. */
    extensions: array(string()),
  }),
);

export const points = method('points', withPlan, array(object({ point: array(number()), at: variables })));

export const pointsAt = method(
  'pointsAt',
  z.extend(withPlan, { combinations: array(array(number())) }),
  array(object({ point: array(number()), at: variables, counts: array(number()), isKept: boolean() })),
);

const preparedSchema = object({
  text: string(),
  variables,
  isLaunch: boolean(),
  /** How long the annotation's statements took, without loading the module. */
  setUpMs: amount,
  /** A digest of the user's loaded modules, and of a launch's arguments with their contents. */
  digest: string(),
  reference: optional(string()),
  atol: amount,
  rtol: amount,
  peak: optional(string()),
});
export type Prepared = z.infer<typeof preparedSchema>;

/** Loads the module and runs the set-up. */
export const prepare = method('prepare', z.extend(withPlan, { forGraph: boolean() }), preparedSchema);

/** The matrix products of a call. */
const productsSchema = object({
  /** Their kinds, by the names of their peaks. */
  peaks: array(string()),
  /** The operations of those that PyTorch's operators do. */
  flops: number(),
  /** Whether a Triton kernel does some of them on tensor cores. */
  areInKernels: boolean(),
});
export type Products = z.infer<typeof productsSchema>;

/** An `inner` region is a launch inside a custom operator. An `own` region is work that the runner added. */
const regionSchema = object({
  kind: z.enum(['benchmark', 'scope', 'operator', 'inner', 'own']),
  name: string(),
  parent: amount,
  metrics: array(object({ name: string(), values: optional(array(number())), lost: optional(lostSchema) })),
  shapes: optional(string()),
  /** A Triton kernel or a custom operator, which may hold any number of operations. */
  isOpaque: optional(boolean()),
  isFree: optional(boolean()),
  flops: amount,
  peak: optional(z.enum(PEAK_NAMES)),
  readBytes: amount,
  writtenBytes: amount,
});
export type Region = z.infer<typeof regionSchema>;

/** Runs the reference on the fresh inputs. */
export const reference = method(
  'reference',
  nothing,
  object({
    waits: boolean(),
    joins: boolean(),
    /** Whether its samples include JAX's callback to the host. */
    waitsForCallback: boolean(),
    hasOutput: boolean(),
    products: productsSchema,
    inputScalars: array(z.enum(SCALARS)),
    carriesMemory: boolean(),
    /** Whether its first run changed a Python object, such as a counter. */
    changesPython: boolean(),
    /** Empty if some of its work cannot be watched. */
    regions: array(regionSchema),
  }),
);

/** What Triton has done since the last `warm`. */
const compiledSchema = object({
  /** The time spent on kernels that its cache lacked. */
  compileMs: number(),
  /** By the key of a kernel's source, a digest of the values that it takes from outside its arguments. */
  kernels: z.record(string(), string()),
});
export type Compiled = z.infer<typeof compiledSchema>;

/** The first call, which compiles and tunes. It does not wait for the GPU. */
export const warm = method('warm', nothing, compiledSchema);

/**
 * In an `ahead` runner: puts those of the call's kernels that are among `kernels` into Triton's cache. The runner
 * ends if it grows by more than `mostGrowthBytes`.
 */
export const compileAhead = method(
  'compileAhead',
  z.extend(withPlan, { kernels: compiledSchema.shape.kernels, mostGrowthBytes: number() }),
  nothing,
);

export const wait = method('wait', nothing, nothing);

/** `marks` has a region's index for each kl_harness_mark that was launched: at its start, and at its end. */
const markedSchema = object({ regions: array(regionSchema), marks: array(number()) });
export type Marked = z.infer<typeof markedSchema>;

const tritonKernelSchema = object({
  symbol: string(),
  hash: string(),
  grid: dim3Schema,
  threads: number(),
  /** These two are absent for a Triton kernel. */
  block: optional(dim3Schema),
  compiler: optional(compilerSchema),
  sharedBytes: number(),
  arguments: array(argumentSchema),
  configuration: variables,
  tunedAmong: amount,
  registers: amount,
  localBytes: number(),
  /** ptxas's report, if the driver does not give enough detail. */
  assemblerLog: optional(string()),
  ptx: string(),
  /** The path of the binary in Triton's cache. */
  binaryPath: optional(string()),
});
export type TritonKernel = z.infer<typeof tritonKernelSchema>;

const observationSchema = object({
  regions: array(regionSchema),
  /** The kernel that is benchmarked, or else the only one that the call launches. */
  kernel: optional(tritonKernelSchema),
  launchesTarget: boolean(),
  /** If a library compiles the target's string: the string and the instance that the call launches first. */
  variant: optional(object({ string: string(), name: string() })),
  /** The revisions of the extensions whose launches are seen. */
  extensions: array(string()),
  arguments: array(argumentSchema),
  choices: z.record(string(), string()),
  /** The first place where the call waits for the GPU, if that is in the user's code. */
  waits: array(z.partial(siteSchema)),
  replays: number(),
  /** The constexprs that `meta` changed although the grid is fixed and cannot adapt to them. */
  fixedGrid: array(string()),
  /** The packages besides PyTorch whose arrays the call is given or returns. Their work is not watched. */
  libraries: z._default(array(string()), []),
});
export type Observation = z.infer<typeof observationSchema>;

/** Observes the call in an offline runner, in place of the requests below that need a GPU. */
export const inspect = method('inspect', nothing, observationSchema);

const outcomeSchema = object({
  observation: observationSchema,
  peakBytes: number(),
  wroteNothing: boolean(),
  outputs: array(object({ name: string(), newNanCount: number(), poisonCount: number() })),
  /** The types of the call's input tensors that hold values. */
  inputScalars: array(z.enum(SCALARS)),
  /** The largest floating-point input that the call only reads, if it has one value throughout. */
  constantInput: optional(string()),
  /** Whether the call changes state that its first run created, as an optimizer does its momentum. */
  hasState: boolean(),
  repeatChanges: boolean(),
  restored: array(string()),
  products: productsSchema,
  /** Whether the call's result may come from elsewhere than its inputs. `tryCache` then finds out. */
  mayBeCached: boolean(),
  streams: optional(z.enum(['joined', 'left'])),
  /** Whether another thread changes the call's tensors after the call has returned. */
  isLate: boolean(),
  /** Whether the call uses memory that an earlier call allocated. */
  remembers: boolean(),
  /**
   * Whether the call has inputs that the reference lacks, which the set-up may have derived from the others.
   */
  hasOwnInputs: boolean(),
  /** Whether the reference has inputs that the call lacks. */
  referenceHasOwnInputs: boolean(),
  /**
   * Whether the call reads memory from the set-up that is no argument, and that the reference does not use.
   */
  hasHiddenInputs: boolean(),
  /** Whether the call was not seen to read one of its inputs that the reference reads. */
  skipsInputs: boolean(),
  /** The memory that the call changes without having it as an argument, such as a module's buffer. */
  carried: array(string()),
});
export type CallOutcome = z.infer<typeof outcomeSchema>;

/**
 * Runs the call and reports what it did. `twice` also finds out whether a second call changes the inputs
 * again.
 */
export const check = method('check', object({ twice: boolean() }), outcomeSchema);

/** Runs the call on other inputs, and says whether a repeated call takes its result from an earlier one. */
export const tryCache = method('tryCache', object({ variant: number() }), object({ isCached: boolean() }));

/**
 * One more timed call. With a `variant` other than 0, its inputs have other values at the same addresses.
 * A negative one only scales the floats, which keeps more of their properties.
 */
const timedCallSchema = object({
  variant: number(),
  sample: object({ mode: z.enum(MODES), gated: boolean() }),
});
export type TimedCall = z.infer<typeof timedCallSchema>;

/** Times one call on varied inputs. There is no time if the gate gave up. */
export const timeVariant = method('timeVariant', timedCallSchema, object({ timeUs: amount }));

/** Keeps the call's outputs until `release`, for another plan to be collected against. */
export const keep = method('keep', timedCallSchema, nothing);

/** Saves what a captured launch writes. */
export const saveResult = method('saveResult', object({ path: string() }), nothing);

/** Reloads the module to clear its state, and gives its very first call the inputs of `variant`. */
export const prepareAnew = method('prepareAnew', z.extend(withPlan, { variant: number() }), nothing);

/** The inputs of both sides that are all 0, all 1, or indices that count up. */
export const neutralInputs = method(
  'neutralInputs',
  nothing,
  array(object({ name: string(), holds: z.enum(['floats', 'flags', 'indices']), isWritten: boolean() })),
);

/** The call's numbers that are 0 or 1, as in core/reference/neutralNumbers.ts. */
export const neutralNumbers = method(
  'neutralNumbers',
  nothing,
  array(
    object({
      name: string(),
      value: number(),
      sharing: z.enum(['certain', 'likely', 'none']),
      isWhole: boolean(),
    }),
  ),
);

/**
 * For a reference whose output has drifted: whether the call changes Python objects too, and whether it now
 * does less work than in its second step. The user's modules are loaded anew for the next benchmark.
 */
export const examineState = method(
  'examineState',
  nothing,
  object({ callChangesPython: boolean(), skipsWork: boolean() }),
);

/** The ways in which a comparison with the reference may depart from the timed calls. */
const departureSchema = object({
  /** Whether the call's `carried` memory stays as an earlier call left it. */
  isRepeat: optional(boolean()),
  /** Some of the `neutralInputs`, and the values that they get. */
  neutral: optional(object({ names: array(string()), values: z.enum(OTHER_VALUES) })),
  /** Other values for some of the `neutralNumbers`, and whether neutral and empty floats get values too. */
  numbers: optional(object({ values: z.record(string(), number()), fillsBuffers: boolean() })),
  /** If present, the floats in both sides' tensors keep only this many bits of their mantissas. */
  mantissaBits: amount,
  /** Whether to leave out the values of a blank buffer that the reference does not write. */
  skipsUnwritten: optional(boolean()),
  /** A side that changes Python objects starts from their first contents, and runs this many times. */
  steps: amount,
  /** Whether PyTorch's products of floats are computed in double. */
  hasExactProducts: optional(boolean()),
  /** Whether Triton's kernels are compiled anew, to multiply floats without TF32. */
  hasExactKernels: optional(boolean()),
});
export type Departure = z.infer<typeof departureSchema>;

/** Against `kept`, the kept outputs are the ones that are judged, and this call gives the expected ones. */
const againstSchema = z.union([
  z.extend(departureSchema, { kind: z.literal('reference') }),
  object({ kind: z.literal('kept') }),
  object({ kind: z.literal('saved'), path: string() }),
]);
export type Against = z.infer<typeof againstSchema>;

const collectedSchema = object({
  parts: array(partSchema),
  /** With `hasExactKernels`, whether a kernel still rounded floats to a narrower type. */
  hasNarrowKernels: optional(boolean()),
  /** The outputs for which the other side has no certain counterpart. */
  unpaired: array(string()),
  /** Whether so much of the expected output is unpaired that a match of the rest says little. */
  isPartial: boolean(),
  /** The outputs that could be paired only by their values. */
  pairedByValue: array(string()),
  /** Whether the reference draws random numbers, and the call does not draw the same. */
  drawsOtherwise: boolean(),
  /** Against `kept`, whether the inputs of the two calls held the same values. */
  hasSameInputs: optional(boolean()),
});
export type Collected = z.infer<typeof collectedSchema>;

export const collect = method(
  'collect',
  z.extend(timedCallSchema, { against: againstSchema }),
  collectedSchema,
);

/** From here on, samples wait for every stream. */
export const join = method('join', nothing, nothing);

/** With `joinsStreams`, these samples alone wait for every stream. */
export const sample = method(
  'sample',
  object({ request: workerSample.params, joinsStreams: optional(boolean()) }),
  workerSample.reply,
);

// The record requests write a Chrome trace to `path`. Afterwards the runner must not be used for timing.
const path = string();
export const recordRegions = method('recordRegions', object({ path }), markedSchema);
export const recordSamples = method('recordSamples', object({ path, request: workerSample.params }), nothing);
export const recordTrace = method('recordTrace', object({ path, calls: number() }), markedSchema);

/** The set-up and one call, for the sanitizer. */
export const runOnce = method(
  'runOnce',
  withPlan,
  array(object({ name: string(), extraBytes: number(), isWritten: boolean() })),
);

/** `runOnce` in two steps, the set-up and then the call, so that Nsight Compute counts only the call. */
export const prepareCounted = method('prepareCounted', withPlan, nothing);
export const runCounted = method('runCounted', nothing, nothing);

/** Where the tensors of `runOnce` lay, also after a fault. Addresses are decimal text. */
export const buffers = method(
  'buffers',
  nothing,
  array(
    object({
      name: string(),
      address: string(),
      sizeBytes: number(),
      elementBytes: number(),
      scalar: string(),
      freed: optional(z.enum(['earlier', 'given'])),
    }),
  ),
);
