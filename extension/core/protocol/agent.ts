// What the engine and the agent on a cluster's node say to each other. It carries the streams of every
// process that the agent runs.
import * as z from 'zod/mini';
import { array, boolean, literal, number, object, optional, string } from 'zod/mini';

const commandSchema = object({
  command: string(),
  args: array(string()),
  folder: optional(string()),
  /** Whether the rest of the process group is killed when the process exits. */
  endsLeftovers: optional(boolean()),
  /** Whether everything that the process started is killed with it, and also if its parent is killed. */
  isReaped: optional(boolean()),
  /** `NAME=value`. When the process exits, every process with this in its environment is killed. */
  strayMark: optional(string()),
});
export type Command = z.infer<typeof commandSchema>;

/** Changes to the node's environment: a value, null to unset, or folders to put around those of a list. */
const changesSchema = z.record(
  string(),
  z.union([string(), z.null(), object({ before: array(string()), after: array(string()) })]),
);
export type Changes = z.infer<typeof changesSchema>;

/** Data is in base64. */
export const toAgentSchema = z.discriminatedUnion('kind', [
  z.extend(commandSchema, {
    kind: literal('start'),
    id: number(),
    changes: changesSchema,
  }),
  object({ kind: literal('input'), id: number(), data: string() }),
  object({ kind: z.enum(['closeInput', 'kill']), id: number() }),
]);
export type ToAgent = z.infer<typeof toAgentSchema>;

const endingSchema = object({
  code: z.nullable(number()),
  signal: z.nullable(string()),
  /** Why the process could not be started. */
  error: optional(string()),
});
export type Ending = z.infer<typeof endingSchema>;

export const fromAgentSchema = z.discriminatedUnion('kind', [
  object({ kind: literal('hello'), node: string(), sharesFiles: boolean() }),
  object({ kind: z.enum(['stdout', 'stderr']), id: number(), data: string() }),
  z.extend(endingSchema, { kind: literal('closed'), id: number() }),
  /** The scheduler is ending the job. */
  object({ kind: literal('leaving') }),
]);
export type FromAgent = z.infer<typeof fromAgentSchema>;
