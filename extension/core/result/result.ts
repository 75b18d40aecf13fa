import * as z from 'zod/mini';
import { array, boolean, number, object, optional, string } from 'zod/mini';
import { offerSchema } from '../capture/offers';
import { callSchema } from '../call/call';
import { countsSchema } from '../counts/counts';
import { gpuSchema } from '../gpu/gpu';
import { dim3Schema, geometrySchema } from '../launch/plan';
import { profileSchema } from '../profile/profile';
import { rooflineSchema, totalsSchema } from '../roofline/roofline';
import { problemSchema } from './failure';
import { outputSchema } from './output';
import { WARNING_KINDS } from './warningKinds';

export const MODES = ['cold', 'hot', 'batch', 'graph'] as const;
export type Mode = (typeof MODES)[number];

export const TOOLS = ['memcheck', 'racecheck', 'initcheck', 'synccheck'] as const;
export type Tool = (typeof TOOLS)[number];

/** Lines and columns count from 1. Without columns it is about the whole line. */
const diagnosticSchema = object({
  file: string(),
  line: number(),
  column: optional(number()),
  endLine: optional(number()),
  endColumn: optional(number()),
  severity: z.enum(['error', 'warning']),
  source: z.enum(['annotation', 'compiler', 'python', ...TOOLS]),
  message: string(),
});
export type Diagnostic = z.infer<typeof diagnosticSchema>;

export const argumentSchema = object({
  name: string(),
  type: string(),
  value: string(),
  sizeBytes: optional(number()),
});

const launchSchema = z.extend(geometrySchema, {
  origin: z.enum(['annotation', 'captured', 'inferred']),
  /** The kernel with its namespaces and template arguments, or the Python call. */
  instance: string(),
  /** Absent for a Python call that has no one kernel. */
  grid: optional(dim3Schema),
  block: optional(dim3Schema),
  arguments: array(argumentSchema),
  /** What `global.NAME` fills, as `NAME = value`. */
  globals: optional(array(string())),
});
export type Launch = z.infer<typeof launchSchema>;

/** An assignment in an annotation that is not in a file. `isChanged` if the user has changed it. */
const settingSchema = object({ name: string(), text: string(), isChanged: boolean() });
export type Setting = z.infer<typeof settingSchema>;

/** The capture that a CUDA kernel is replayed from. */
const captureSchema = object({
  /** The command that ran the program. Empty if the file's own `main` was run. */
  command: array(string()),
  /** The source whose `main` was run, if that is not the kernel's file. */
  main: optional(string()),
  /** Which of the kernel's launches was captured, counting from 1. */
  number: number(),
  createdAt: string(),
  sizeBytes: number(),
  /** The captured launch as an annotation, unless the kernel already has an annotated launch. */
  annotation: optional(string()),
  variables: array(settingSchema),
  /** Whether the captured addresses were in use, so that the memory was timed at other addresses. */
  isMoved: optional(boolean()),
});

/** What was worked out for a kernel that has no launch of its own. */
const inferenceSchema = object({
  /** The inferred launch as an annotation. If it is absent, `reason` says why. */
  annotation: optional(string()),
  reason: optional(string()),
  /** The launch in the code. Absent when the kernel's own indices gave the shape. */
  site: optional(object({ file: string(), line: number() })),
  assumptions: array(string()),
  variables: array(settingSchema),
  /** For a template, the instance that is compiled, and whether its arguments were assumed. */
  instance: optional(string()),
  isInstanceAssumed: optional(boolean()),
  /** Whether nothing was compiled because no instance is known. */
  needsInstance: optional(boolean()),
  /** The instances that the compiler makes for the launching file, if it was asked. */
  instances: optional(array(string())),
  /** For a grid that leaves SMs idle: values, as `name=value`, with which it has enough blocks to fill the GPU. */
  fullSize: optional(object({ set: array(string()), blocks: number() })),
  /** Whether a `main` settles the launch and every size, so that only the buffers' values are made up. */
  isFixed: optional(boolean()),
});
export type Inference = z.infer<typeof inferenceSchema>;

const occupancySchema = object({
  blocksPerSm: number(),
  /** Resident threads over the most that an SM can hold. */
  fraction: number(),
  limitedBy: array(z.enum(['threads', 'registers', 'shared memory', 'barriers', 'blocks'])),
});
export type Occupancy = z.infer<typeof occupancySchema>;

const resourcesSchema = object({
  registers: number(),
  barriers: number(),
  staticSharedBytes: number(),
  stackBytes: number(),
  spillStoreBytes: number(),
  spillLoadBytes: number(),
  occupancy: optional(occupancySchema),
});
export type Resources = z.infer<typeof resourcesSchema>;

/** Only a compiler's report has these. Without them, the launch's `sharedBytes` includes the static part. */
const knownResourcesSchema = z.partial(resourcesSchema, {
  barriers: true,
  staticSharedBytes: true,
  stackBytes: true,
  spillStoreBytes: true,
  spillLoadBytes: true,
});

/** Every time is for one launch, with the floor subtracted. */
const timingSchema = object({
  mode: z.enum(MODES),
  medianUs: number(),
  /** The median's 95% interval. It takes six samples to have one. */
  medianIntervalUs: optional(z.tuple([number(), number()])),
  /** Present when only this bound is known: the time is too near the floor, or includes a wait of the timer's. */
  belowUs: optional(number()),
  minUs: number(),
  p20Us: number(),
  p80Us: number(),
  p95Us: number(),
  p99Us: number(),
  maxUs: number(),
  meanUs: number(),
  /** The samples, in the order in which they were taken. */
  samplesUs: array(number()),
  floorUs: number(),
  resolutionUs: number(),
  /** Whether the readings lie on a coarse grid of `resolutionUs`, and the time was estimated between its steps. */
  isBetweenSteps: optional(boolean()),
  /** In `cold` mode: what it would add to the time if memory had to receive the output that the launch leaves in L2. */
  writeBackUs: optional(number()),
  /** The host's time to queue a launch. */
  hostUs: number(),
  launchesPerSample: number(),
  gated: boolean(),
  discardedSamples: number(),
  warmUpMs: number(),
  /** Whether time and clock had settled when the warm-up ended. */
  steady: boolean(),
  stoppedBy: z.enum(['precision', 'budget']),
  /** The buffers that the kernel overwrites, put back before every sample. */
  restored: array(string()),
});
export type Timing = z.infer<typeof timingSchema>;

const placeSchema = object({ file: string(), line: number(), note: string() });

const findingSchema = object({
  file: string(),
  line: number(),
  message: string(),
  /** How many of the tool's records the finding combines. */
  count: number(),
  /** The callers, or the other side of a race. */
  related: array(placeSchema),
});
export type Finding = z.infer<typeof findingSchema>;

/** `pending` occurs in updates only, never in a finished result. */
export const checkSchema = object({
  tool: z.enum(TOOLS),
  verdict: z.enum(['clean', 'errors', 'inconclusive', 'skipped', 'pending']),
  findings: array(findingSchema),
  /** Why there is no verdict. */
  problem: optional(problemSchema),
  /** How many of the grid's blocks were checked, if not all. */
  blocks: optional(number()),
  /** The variables that had smaller values than in the timed launch, with those values. */
  sizes: optional(z.record(string(), number())),
  /** Whether the check ran without being requested. A missing verdict is then not a failure. */
  isUnasked: optional(boolean()),
  /** For an inferred launch, whether the findings are independent of everything that was guessed. */
  isCertain: optional(boolean()),
});
export type Check = z.infer<typeof checkSchema>;

const warningSchema = object({ kind: z.enum(WARNING_KINDS), message: string(), remedy: string() });
export type Warning = z.infer<typeof warningSchema>;

const referenceSchema = object({
  /** The other kernel, or the function that is called. */
  name: string(),
  /** The reference's launch with the values filled in, or its call as written. */
  call: optional(string()),
  medianUs: optional(number()),
  timing: optional(timingSchema),
  /**
   * The reference's time over the kernel's. Absent if either is below the timer's resolution, or the two did
   * not do the same work.
   */
  speedup: optional(number()),
  /** How the kernel compares with the reference. `same` is within noise. */
  verdict: optional(z.enum(['faster', 'slower', 'same'])),
  /** The reference's own work, estimated from its whole buffers or from its operators. */
  estimate: optional(z.extend(totalsSchema, { from: z.enum(['buffers', 'operators']) })),
  /** Why the reference could not be run. The kernel is then timed alone. */
  problem: optional(problemSchema),
});
export type Reference = z.infer<typeof referenceSchema>;

export const variableSchema = z.union([number(), boolean(), string()]);
export type Variable = z.infer<typeof variableSchema>;

/** A result's place in a sweep. */
const pointSchema = object({
  /** The value of each axis. */
  at: z.record(string(), variableSchema),
  /** Points with the same number solve the same problem, and compete. Set once all are measured. */
  group: optional(number()),
  /**
   * `fastest` leads its group and was measured again, `best` has passed memcheck too, and `tie` is within
   * noise of the leader. A point that is alone in its group has no rank.
   */
  rank: optional(z.enum(['best', 'fastest', 'tie'])),
});

const distributionSchema = z.pick(timingSchema, {
  medianUs: true,
  medianIntervalUs: true,
  belowUs: true,
  minUs: true,
  maxUs: true,
  resolutionUs: true,
  isBetweenSteps: true,
  samplesUs: true,
});
export type Distribution = z.infer<typeof distributionSchema>;

/** Keeps only the fields of a timing that describe its distribution. */
export const distributionOf = (timing: Distribution): Distribution => distributionSchema.parse(timing);

/** How a result stands against its baseline. */
const baselineSchema = object({
  kind: z.enum(['previous', 'pinned', 'run', 'revision', 'kernel']),
  /** The revision, the other kernel, or the run's id in the history. */
  name: string(),
  /** When a run of the history was made. */
  createdAt: optional(string()),
  /** How the kernel compares with the baseline. */
  verdict: z.enum(['faster', 'slower', 'same', 'unclear']),
  /** New over old, and its 95% interval. */
  ratio: optional(number()),
  ratioInterval: optional(z.tuple([number(), number()])),
  /** The times that the verdict is from. Unless `isAlternated`, the old ones were taken in their own run. */
  times: optional(object({ old: distributionSchema, new: distributionSchema, isAlternated: boolean() })),
  /** Reasons why the verdict may be due to something other than the kernel. */
  doubts: optional(array(string())),
  /** Whether some change since the revision could not be undone for the baseline. `doubts` says which. */
  isPartial: optional(boolean()),
  /** The kernel's output compared with the baseline's, on the same inputs. */
  output: optional(outputSchema),
  changes: array(object({ name: string(), old: string(), new: string() })),
  /** The lines of a unified diff of the source. */
  diff: array(string()),
  notes: array(string()),
  /** Why nothing was compared. */
  problem: optional(problemSchema),
});
export type Baseline = z.infer<typeof baselineSchema>;

export const compilerSchema = object({
  name: z.enum(['NVRTC', 'nvcc', 'Triton']),
  version: string(),
  arch: string(),
  flags: array(string()),
});
export type CompilerRecord = z.infer<typeof compilerSchema>;

export const pythonSchema = object({
  executable: string(),
  version: string(),
  torch: string(),
  triton: optional(string()),
});
export type PythonVersions = z.infer<typeof pythonSchema>;

const environmentSchema = object({
  python: optional(pythonSchema),
  compiler: optional(compilerSchema),
  gpu: optional(gpuSchema),
  /** Without a GPU: the one whose sizes were assumed. */
  assumedGpu: optional(string()),
  driverVersion: optional(string()),
  /** The median of the readings taken among the samples. */
  smClockMhz: optional(number()),
  lockedClockMhz: optional(number()),
  /** These values are read from NVML right after the samples. */
  memoryClockMhz: optional(number()),
  temperatureC: optional(number()),
  powerW: optional(number()),
  powerLimitW: optional(number()),
  throttleReasons: optional(array(string())),
  /** With a launcher: the machine that has the GPU. */
  node: optional(string()),
});

/** The saved Chrome trace and how many launches it holds, or why there is none. */
const recordedTraceSchema = object({
  path: optional(string()),
  launches: optional(number()),
  problem: optional(problemSchema),
});

/** A file that a run was seen to use. `stamp` says what state it was in, and has none of its contents. */
export const dependencySchema = object({ file: string(), stamp: string() });
export type Dependency = z.infer<typeof dependencySchema>;

export const resultSchema = object({
  kernel: string(),
  case: optional(string()),
  file: string(),
  line: number(),
  createdAt: string(),
  status: z.enum(['ok', 'failed', 'needs-launch', 'not-timed']),
  /** The answer in a sentence, or what went wrong and what to do. */
  message: string(),
  problem: optional(problemSchema),
  /** An annotation to start from, when there is no launch. */
  suggestion: optional(string()),
  /** The ways to get a launch when there is none, likeliest first. */
  offers: optional(array(offerSchema)),
  diagnostics: array(diagnosticSchema),
  variables: z.record(string(), variableSchema),
  point: optional(pointSchema),
  launch: optional(launchSchema),
  /** Present for Python, and for a CUDA kernel that a host function launches. */
  call: optional(callSchema),
  inference: optional(inferenceSchema),
  capture: optional(captureSchema),
  resources: optional(knownResourcesSchema),
  timing: optional(timingSchema),
  memcheck: checkSchema,
  /** The sanitizer's other tools, when asked for. */
  checks: array(checkSchema),
  output: outputSchema,
  reference: optional(referenceSchema),
  baseline: optional(baselineSchema),
  /** The result's id in the history, or why it was not kept. */
  history: optional(object({ id: optional(string()), problem: optional(problemSchema) })),
  roofline: optional(rooflineSchema),
  /** Present once an instrumented copy of the kernel has been tried, which is after its time is shown. */
  counts: optional(countsSchema),
  /** Present when a recording was asked for and the kernel was timed. */
  trace: optional(recordedTraceSchema),
  /** Present when a profile was asked for and the kernel was timed. */
  profile: optional(profileSchema),
  warnings: array(warningSchema),
  /** The files used besides the source's own headers and modules. The result is stale once one changes. */
  dependencies: optional(array(dependencySchema)),
  environment: environmentSchema,
});
export type Result = z.infer<typeof resultSchema>;

export const pythonCallOf = ({ call }: Result): Result['call'] =>
  call?.hostFunction === undefined ? call : undefined;

export function checksOf(result: Result): Check[] {
  return [result.memcheck, ...result.checks];
}

/** Marks pending checks as skipped, for a result that outlives its run, since they will never finish. */
export function withoutPending(result: Result): Result {
  const settle = (check: Check): Check =>
    check.verdict === 'pending' ? { ...check, verdict: 'skipped' } : check;
  const { output, roofline } = result;
  return {
    ...result,
    ...(roofline?.isCounting && {
      roofline: {
        ...roofline,
        isCounting: undefined,
        noLimit: roofline.noLimit === 'counting' ? undefined : roofline.noLimit,
      },
    }),
    output: output.verdict === 'pending' ? { verdict: 'unchecked' } : output,
    memcheck: settle(result.memcheck),
    checks: result.checks.map(settle),
  };
}

/** The checks whose findings become diagnostics. Under an inferred launch, those are only the certain ones. */
export function checksWithDiagnostics(result: Result): Check[] {
  return checksOf(result).filter(({ isCertain }) => !result.inference || isCertain);
}

/** The compiler's and the annotation's diagnostics, and one for each finding. */
export function diagnosticsOf(result: Result): Diagnostic[] {
  const findings = checksWithDiagnostics(result).flatMap(({ tool, findings: found }) =>
    found.map(({ file, line, message }): Diagnostic => ({
      file,
      line,
      message,
      severity: 'error',
      source: tool,
    })),
  );
  return [...result.diagnostics, ...findings];
}
