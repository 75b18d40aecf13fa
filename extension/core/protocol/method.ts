import * as z from 'zod/mini';
import { explainNativeError } from '../gpu/driverErrors';
import { PlacedFailure, problemSchema, type Failure } from '../result/failure';

/** A JSON-RPC request that a child process serves. */
export interface Method<Params, Reply> {
  readonly name: string;
  readonly params: z.ZodMiniType<Params>;
  readonly reply: z.ZodMiniType<Reply>;
}

export function method<Params, Reply>(
  name: string,
  params: z.ZodMiniType<Params>,
  reply: z.ZodMiniType<Reply>,
): Method<Params, Reply> {
  return { name, params, reply };
}

/** The code of a JSON-RPC error whose data is a reported problem. */
export const PROBLEM_CODE = 1;

/**
 * A problem that a child reports. For an error of the native core, the Python runner gives only `nativeCode`,
 * and the receiver words it.
 */
export const reportedSchema = z.extend(problemSchema, {
  nativeCode: z.optional(z.string()),
  places: z._default(
    z.array(z.object({ file: z.string(), line: z.number(), column: z.optional(z.number()) })),
    [],
  ),
});

export function failureFrom({ nativeCode, places, ...problem }: z.infer<typeof reportedSchema>): Failure {
  return nativeCode === undefined
    ? new PlacedFailure(problem, places)
    : explainNativeError(nativeCode, problem.cause);
}

/** A notification that asks the child to end, in an orderly way. */
export const EXIT = 'exit';

/** A notification that a child repeats while a request waits for the GPU. */
export const WAITING = 'waiting';
export const waitingSchema = z.object({ holder: z.string() });
