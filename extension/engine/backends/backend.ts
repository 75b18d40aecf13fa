// What a back end provides. The rest of the engine, the editor and the command line know only these types.
import type { LaunchListing } from '../../core/capture/launches';
import type { Offer } from '../../core/capture/offers';
import type { Completion } from '../../core/editing/completion';
import type { FindResult, Hover } from '../../core/editing/hover';
import type { AnnotationError } from '../../core/expression/errors';
import type { Code, Owner } from '../../core/history/record';
import type { Setting } from '../../core/launch/annotationText';
import type { Dependency, Diagnostic, Inference, Launch, Result, Variable } from '../../core/result/result';
import type { Settings } from '../../core/settings';
import type { LineIndex } from '../../core/source/positions';
import type { Span } from '../../core/source/tokens';
import type { Suggestion } from '../../core/sweep/suggestions';
import type { FileEdit, Winner } from '../../core/tuning/applying/edits';
import type { Combination } from '../../core/tuning/space';
import type { CaptureCommand, ProgramCommand } from '../store/commands';
import type { Conditions } from '../system/conditions';
import type { Environment } from '../system/environment';
import type { Unsaved } from '../system/files';
import type { Preparation, PrepareRequest } from './prepared';

export interface FileType {
  /** VS Code's names for the language. */
  readonly languageIds: readonly string[];
  readonly extensions: readonly string[];
  /** Whether every such file is read for kernels. Others are read only if `mayHoldKernels` says so. */
  readonly isDedicated?: boolean;
}

export interface Backend<Read extends Source = Source> {
  /** Names its kernels in a sentence, such as "a CUDA kernel". */
  readonly title: string;
  readonly fileTypes: readonly FileType[];
  /** What starts each line of an annotation. */
  readonly lineComment: string;
  /** Whether its benchmarks run in the user's Python interpreter. */
  readonly needsInterpreter?: boolean;
  /**
   * Whether a benchmark is compiled by its first launch. It is then prepared just before it is measured, and
   * has to be measured before it can serve as a baseline.
   */
  readonly compilesAtLaunch?: boolean;
  /** A quick test that spares most files the scan. */
  mayHoldKernels(text: string): boolean;
  read(file: string, unsaved: Unsaved): Read;
  /** The name in `name=value`. It throws if the text is not of that form. */
  overriddenName(text: string): string;
  /** The values in an annotation's text that a user is likely to change. */
  placeholdersIn(annotation: string): Span[];
}

export interface KernelOutline extends Span {
  readonly name: string;
  readonly qualifiedName: string;
  readonly nameSpan: Span;
  /** The offset above which its annotation belongs, if that is not its start. */
  readonly annotatedAt?: number;
}

/** A source file as it was at one moment, with the unsaved buffers of that moment. */
export interface Source {
  readonly backend: Backend;
  readonly file: string;
  readonly text: string;
  readonly lines: LineIndex;
  readonly unsaved: Unsaved;
  readonly kernels: readonly KernelOutline[];
  /** The code outside the kernels, if a captured command's arguments depend on it. */
  readonly hostCode?: string;
  /**
   * One benchmark for each of a kernel's cases. An origin other than the annotation gives a single benchmark,
   * which ignores the annotation.
   */
  benchmarksOf(kernel: KernelOutline, overrides?: readonly string[], origin?: Launch['origin']): Benchmark[];
  /** Gives each kernel a digest that changes whenever its result might. */
  fingerprinter(settings: Settings, folder: string): (kernel: KernelOutline) => string;
  checkAnnotations(): Diagnostic[];
  /** The annotations that stand above no kernel. */
  strayAnnotations(): Diagnostic[];
  /** Every file that a run was built from, if its `code` may lack some. */
  filesBehind?(result: Result, code: Code): string[];
  completionsAt?(offset: number): Completion[];
  hoverAt?(offset: number, findResult: FindResult): Hover | undefined;
}

export interface Abilities {
  /** Whether it has a launch, from its annotation or from a search. */
  readonly hasLaunch: boolean;
  /** Whether `findLaunch` would search for one. */
  readonly wantsLaunch: boolean;
  /** Whether it defines several points, and no single launch to time. */
  readonly isSweepOnly?: boolean;
  /**
   * What its launch can be captured from. A `program` runs only when the user asks, and its capture is stored
   * until deleted. A `script` is also tried at the first run, and each kernel remembers its own command.
   */
  readonly capturesFrom?: 'program' | 'script' | undefined;
  /** Whether its annotation leaves the launch, or the launch's arguments, to a capture. */
  readonly takesCapture?: boolean;
  /** Whether it is a template, whose `instance` can be chosen. */
  readonly hasInstances?: boolean;
}

export interface ListingRequest {
  readonly command: ProgramCommand;
  /** The program is ended this long after it first uses CUDA. */
  readonly durationSeconds?: number | undefined;
}

export interface SweepPoint {
  readonly benchmark: Benchmark;
  /** The value of each axis. */
  readonly at: Record<string, Variable>;
}

/** The point at an index into each axis. An index past an axis's end stands for its last value. */
export interface IndexedPoint extends SweepPoint {
  /** How many values each axis has. That may depend on the values of the axes before it. */
  readonly counts: readonly number[];
  /** False if `where` drops it, or an index is past an axis's end. */
  readonly isKept: boolean;
}

/** A kernel and one of its cases. It is a plain value whose methods read `this`, so a spread gives a changed copy. */
export interface Benchmark {
  readonly source: Source;
  readonly kernel: KernelOutline;
  readonly case: {
    readonly name: string | undefined;
    readonly launch: Span | undefined;
    readonly errors: readonly AnnotationError[];
  };
  /** The name that `kernel-lens list` prints. */
  readonly language: string;
  /** The user's values, as `name=value`. */
  readonly overrides?: readonly string[];
  /** Where the launch must come from. */
  readonly origin?: Launch['origin'] | undefined;
  /** The template instance to infer a launch for: its arguments, or its place among `inference.instances`. */
  readonly instance?: string | undefined;
  /** The command to capture a new launch with. */
  readonly command?: CaptureCommand;
  /** Present once a launch has been inferred, or could not be. */
  readonly inference?: Inference | undefined;
  /** The files that the search for a launch read. */
  readonly dependencies?: readonly Dependency[] | undefined;
  abilities(): Abilities;
  /** The text of each variable's value, by name. */
  variables(): Map<string, string>;
  /** The annotation's assignments, each with the text and the place of its value. */
  assignments(): Setting[];
  /** The variables that set the problem's size, which a baseline kernel is given too. */
  argumentVariables?(): Set<string>;
  takesOverride(name: string): boolean;
  withOverrides(overrides: readonly string[]): Benchmark;
  hasAxes(): boolean;
  suggestAxes(): Suggestion[];
  /** An annotation for the user to start from. `instance` is the template instance to launch. */
  annotationTemplate(instance?: string): string;
  /** Whether its stored capture still has the kernel's parameters. */
  fitsStoredCapture?(environment: Environment): boolean;
  /** The same benchmark with a captured or inferred launch, if it wants one. */
  findLaunch(request: PrepareRequest): Promise<Benchmark>;
  /** The ways to get a launch, likeliest first. It only reads files. */
  findOffers?(conditions: Conditions, environment: Environment): Promise<Offer[]>;
  /** Runs a program, and groups its launches of the kernel. */
  listLaunches?(request: PrepareRequest & ListingRequest): Promise<LaunchListing>;
  /** The points of a sweep over its axes. It is called after `findLaunch`. */
  listPoints(request: PrepareRequest): Promise<SweepPoint[]>;
  /** Some of those points, without listing the rest. A missing index is 0. Only a benchmark with this can be tuned. */
  pointsAt?(combinations: readonly Combination[], request: PrepareRequest): Promise<IndexedPoint[]>;
  /** The same launch, with variables for the literals that could be tuned. Axes are proposed for what this gives. */
  withTunableLaunch?(request: PrepareRequest): Promise<Benchmark>;
  /** Axes worth tuning, as overrides, for a benchmark that has its launch and no axes. */
  proposeAxes?(request: PrepareRequest): Promise<string[]>;
  /** The changes to files after which Benchmark runs a tuning's winners. */
  editsFor?(winners: readonly Winner[], request: PrepareRequest): Promise<FileEdit[]>;
  /**
   * Compiles on a spare core what its first launch would compile, if its back end `compilesAtLaunch`. Call it for
   * the next points in their order, and do not wait for it. It never throws, and the request's signal ends it.
   */
  compileAhead?(request: PrepareRequest): Promise<void>;
  /** Finds the launch and compiles it. It returns a failure as part of the value, and never throws. */
  prepare(request: PrepareRequest): Promise<Preparation>;
}

export function benchmarksIn(source: Source): Benchmark[] {
  return source.kernels.flatMap((kernel) => source.benchmarksOf(kernel));
}

export function lineOf({ source, kernel }: Pick<Benchmark, 'source' | 'kernel'>): number {
  return source.lines.lineOf(kernel.nameSpan.start);
}

export function overloadsOf(source: Source, qualifiedName: string): KernelOutline[] {
  return source.kernels.filter((kernel) => kernel.qualifiedName === qualifiedName);
}

/** Identifies a benchmark in the history, wherever edits move it. */
export function ownerOf({ source, kernel, case: target }: Benchmark): Owner {
  const { qualifiedName, start } = kernel;
  const nth = overloadsOf(source, qualifiedName).findIndex((each) => each.start === start);
  return { file: source.file, kernel: qualifiedName, nth, case: target.name };
}
