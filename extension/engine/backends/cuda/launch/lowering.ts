import { AnnotationError } from '../../../../core/expression/errors';
import { Lowering, type Lowered } from '../../../../core/launch/lowering';
import type { LaunchStatement } from '../../../../core/launch/statements';
import { dataOpener } from '../../../system/files';
import type { KernelCase } from '../benchmark';
import type { CudaBuildContext } from '../buildContext';
import type { Binary, OnCompiled } from '../compile/kernelUnit';

const MAX_COMPILES = 8;

export interface LaunchRequest extends KernelCase {
  readonly statement: LaunchStatement;
  readonly context: CudaBuildContext;
  readonly onCompiled?: OnCompiled;
}

interface Compiled {
  readonly lowered: Lowered;
  readonly binary: Binary;
  readonly macros: ReadonlyMap<string, string>;
}

/** The folders of captures with a struct that the compiler cannot take apart. Finding out is slow. */
const opaqueCaptures = new Set<string>();

/** If a capture's types cannot be read from the compiler, it is replayed as plain bytes. */
export async function lowerAndCompile(request: LaunchRequest): Promise<Compiled> {
  const folder = request.capture?.saved.folder;
  const asksTypes = folder === undefined || !opaqueCaptures.has(folder);
  try {
    return await settle(request, asksTypes);
  } catch (error) {
    if (folder === undefined || !asksTypes || !(error instanceof AnnotationError)) throw error;
    const compiled = await settle(request, false);
    opaqueCaptures.add(folder);
    return compiled;
  }
}

/** Evaluates and compiles in turn, until the launch has no more questions. */
async function settle(request: LaunchRequest, asksTypes: boolean): Promise<Compiled> {
  const { source, kernel, case: target, point, capture, statement, context, onCompiled } = request;
  const unit = context.unitOf(source, kernel);
  const lowering = new Lowering(
    kernel,
    target,
    statement,
    context.target.limits,
    dataOpener(source.file),
    point,
    capture && { capture: capture.saved, code: source.text.slice(kernel.start, kernel.end), asksTypes },
  );
  let binary: Binary | undefined;
  for (let compiles = 0; ; compiles++) {
    const lowered = lowering.attempt();
    if (lowered && binary) return { lowered, binary, macros: lowering.macros };
    if (compiles === MAX_COMPILES) {
      throw new AnnotationError(
        `The values have not settled after ${MAX_COMPILES} compiles. A \`define.\` may depend on its own macro.`,
        statement,
      );
    }
    binary = await unit.compile(lowering.questionnaire, lowering.macros, onCompiled);
  }
}
