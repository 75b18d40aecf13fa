// Which CUDA releases work with an architecture and a driver.
import { Failure } from '../result/failure';

/** A release is counted as the driver counts it: 1000 * major + 10 * minor. */
const OLDEST_SUPPORTED = 12_000;
const FIRST_WITH_FAMILY_TARGETS = 12_090;

type Span = readonly [first: number, last?: number];

/** The supported releases whose compilers take each architecture. */
const RELEASES: Readonly<Record<string, Span>> = {
  70: [12_000, 12_090],
  72: [12_000, 12_090],
  75: [12_000],
  80: [12_000],
  86: [12_000],
  87: [12_000],
  88: [13_000],
  89: [12_000],
  90: [12_000],
  100: [12_080],
  101: [12_080, 12_090],
  103: [12_090],
  110: [13_000],
  120: [12_080],
  121: [12_090],
};

export interface Need {
  readonly arch: string;
  /** Absent without a GPU. */
  readonly driverCudaVersion?: number | undefined;
}

/** One part of an installation. */
export interface Part {
  readonly name: string;
  readonly path: string;
  /** The part's CUDA release, such as `12.1.105`, `12.1` or only `12`. Absent if unknown. */
  readonly release: string | undefined;
}

const majorOf = (release: number): number => Math.floor(release / 1000);
const textOf = (release: number): string => `${majorOf(release)}.${(release % 1000) / 10}`;

/** The range that a part's release lies in. Sometimes only its major version is known. */
function boundsOf({ release = '' }: Pick<Part, 'release'>): [least: number, most: number] {
  const [, major, minor] = /^(\d+)(?:\.(\d+))?/.exec(release) ?? [];
  if (major === undefined) return [0, Infinity];
  const least = 1000 * Number(major) + 10 * Number(minor ?? 0);
  return [least, minor === undefined ? least + 990 : least];
}

/** Undefined for an architecture that is newer than the table. */
function spanOf(arch: string): Span | undefined {
  const span = RELEASES[/\d+/.exec(arch)?.[0] ?? ''];
  return span && arch.endsWith('f') ? [Math.max(span[0], FIRST_WITH_FAMILY_TARGETS), span[1]] : span;
}

export function isSupported(release: string | undefined): boolean {
  return boundsOf({ release })[1] >= OLDEST_SUPPORTED;
}

/**
 * With -lineinfo, CUDA 12.0's compilers follow some chains of inlined calls for ever, until the stack or the
 * memory runs out. cooperative_groups::reduce has such a chain, so those compilers must leave the chains out.
 */
export function mishandlesInlinedLines(release: string): boolean {
  return /^12\.0\b/.test(release);
}

function compilesFor(part: Part, arch: string): boolean {
  const [first, last = Infinity] = spanOf(arch) ?? [OLDEST_SUPPORTED];
  const [least, most] = boundsOf(part);
  return most >= first && least <= last;
}

/** A driver loads the machine code of any release of its own major version, and of earlier ones. */
function suitsDriver(part: Part, { driverCudaVersion = Infinity }: Need): boolean {
  return majorOf(boundsOf(part)[0]) <= majorOf(driverCudaVersion);
}

/**
 * The parts that compile for the architecture, best first. Parts that are too new for the driver are kept
 * only if there are no others, since they still give a compile report. Parts of an unknown release come last.
 */
export function fitting<Found extends Part>(parts: readonly Found[], need: Need): Found[] {
  const able = parts.filter((part) => compilesFor(part, need.arch));
  const known = able.filter(({ release }) => release !== undefined);
  const suited = known.filter((part) => suitsDriver(part, need));
  const best = suited.length > 0 ? suited : known;
  if (!spanOf(need.arch)) best.sort((a, b) => boundsOf(b)[0] - boundsOf(a)[0]);
  return [...best, ...able.filter(({ release }) => release === undefined)];
}

/** Such as `CUDA 12.8 or later`. */
function wantedFor({ arch, driverCudaVersion = Infinity }: Need): string {
  const [first, last] = spanOf(arch) ?? [OLDEST_SUPPORTED];
  if (last !== undefined) return `CUDA ${textOf(first)} to ${textOf(last)}`;
  return majorOf(driverCudaVersion) === majorOf(first)
    ? `CUDA ${textOf(first)} or a later ${majorOf(first)}.x, as the driver is for CUDA ${textOf(driverCudaVersion)}`
    : `CUDA ${textOf(first)} or later`;
}

/** Why a part is not among the `fitting` ones. */
export function unfitPart(part: Part, need: Need): Failure {
  const reason = !isSupported(part.release)
    ? `and the oldest that Kernel Lens supports is ${textOf(OLDEST_SUPPORTED)}`
    : compilesFor(part, need.arch)
      ? 'which is too new for the driver'
      : `which cannot compile for ${need.arch}`;
  return new Failure(
    'machine',
    `${part.name} at ${part.path} is of CUDA ${part.release ?? ''}, ${reason}.`,
    `Install ${wantedFor(need)}, or point the toolkit path at one.`,
  );
}

/** A driver refuses PTX of a later version than its own, even if it knows every instruction. */
export function withDriversVersion(text: string, driverCudaVersion: number): string {
  const [major, minor] = [Math.floor(driverCudaVersion / 1000), (driverCudaVersion % 1000) / 10];
  // CUDA 12.6 kept the PTX of 12.5, so the later releases of 12 are one behind.
  const newest = major - 4 + (major === 12 && minor >= 6 ? Math.max(minor - 1, 5) : minor) / 10;
  return text.replace(/(?<=^\.version\s+)[\d.]+/m, (own) => Math.min(Number(own), newest).toFixed(1));
}
