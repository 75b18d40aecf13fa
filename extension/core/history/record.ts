// What the history keeps of a run, besides its result. docs/history.md describes the files.
import * as z from 'zod/mini';
import { boolean, number, object, optional, string } from 'zod/mini';
import { conditionsOf, runConditionsSchema } from '../compare/differences';
import type { Result } from '../result/result';
import { flawOf, wordResult } from '../result/wording';

export const HISTORY_VERSION = 1;
const MAX_SOURCE_CHARACTERS = 1 << 20;

/**
 * The kernel and case that a history belongs to. `kernel` has its namespaces, and `nth` tells overloads
 * apart.
 */
const ownerSchema = object({ file: string(), kernel: string(), nth: number(), case: optional(string()) });
export type Owner = z.infer<typeof ownerSchema>;

/** A run's summary, which is small enough to read for hundreds of runs. */
export const headSchema = z.extend(ownerSchema, {
  version: z.literal(HISTORY_VERSION),
  createdAt: string(),
  /** The code's fingerprint, the same one that the lens uses. */
  fingerprint: string(),
  /** Whether the launch was changed for this run alone. */
  isAltered: boolean(),
  /** The commit that was checked out. The source may have had uncommitted changes. */
  commit: optional(string()),
  conditions: runConditionsSchema,
  medianUs: optional(number()),
  belowUs: optional(number()),
  /** Why the run's time does not count. */
  flaw: optional(string()),
  /** Whether the run's output differed from its baseline's. */
  hasOtherOutput: optional(boolean()),
  brief: string(),
});
export type Head = z.infer<typeof headSchema>;

/** A run as the history lists it. */
export const keptSchema = z.extend(headSchema, { id: string(), isPinned: boolean() });
export type Kept = z.infer<typeof keptSchema>;

export const codeSchema = object({
  /** By path: the kernel's file first, then its own headers or modules. */
  sources: z.record(string(), string()),
  symbol: optional(string()),
  ptx: optional(string()),
  /**
   * The plan for running the code again. If a later release cannot read it, the stored samples are compared
   * instead.
   */
  plan: optional(z.unknown()),
  /** For Python, identifies the compiled code. A second run counts as the same code only if it matches. */
  identity: optional(string()),
});

/** The code behind a result: its sources, and what they were compiled to. */
export type Code = z.infer<typeof codeSchema> & { readonly binaryPath?: string | undefined };

export function headOf(
  result: Result,
  given: Owner & Pick<Head, 'fingerprint' | 'isAltered' | 'commit'>,
): Head {
  return {
    version: HISTORY_VERSION,
    ...given,
    createdAt: result.createdAt,
    conditions: conditionsOf(result),
    medianUs: result.timing?.medianUs,
    belowUs: result.timing?.belowUs,
    flaw: flawOf(result),
    hasOtherOutput: result.baseline?.output?.verdict === 'mismatch',
    brief: wordResult(result).brief,
  };
}

export const isSound = ({ medianUs, flaw }: Head): boolean => medianUs !== undefined && flaw === undefined;

/**
 * Keeps sources up to a total size, because a library's headers would otherwise be most of every record. The
 * first file is kept whatever its size.
 */
export function boundedSources(files: readonly (readonly [path: string, text: string])[]): Code['sources'] {
  let room = MAX_SOURCE_CHARACTERS;
  return Object.fromEntries(
    [...new Map(files)].filter(([, text], i) => i === 0 || (room -= text.length) >= 0),
  );
}
