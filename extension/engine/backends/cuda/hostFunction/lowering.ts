// Finds a host function, and evaluates and compiles in turn until its call has no more questions.
import { readAnswers } from '../../../../core/compile/answers';
import { keyOf } from '../../../../core/compile/questions';
import { AnnotationError } from '../../../../core/expression/errors';
import { Lowering, type Lowered } from '../../../../core/launch/lowering';
import type { CallStatement } from '../../../../core/launch/statements';
import { Failure } from '../../../../core/result/failure';
import { dataOpener } from '../../../system/files';
import { isHeader } from '../../../system/workspace';
import type { TranslationUnit } from '../compile/translationUnit';
import type { LaunchRequest } from '../launch/lowering';
import { HostBuildFailure, HostCode, textsOf, type HostObject, type HostTools } from './hostCode';
import { compileAhead } from './swapping';

const MAX_COMPILES = 12;
const MAX_INCLUDERS = 3;

export type CallRequest = Omit<LaunchRequest, 'statement'> & { readonly statement: CallStatement };

export interface LoweredHostCall {
  readonly lowered: Lowered;
  readonly macros: ReadonlyMap<string, string>;
  readonly code: HostCode;
  /** Its device code may be older than the source. */
  readonly object: HostObject;
  readonly buildExact: () => Promise<HostObject>;
}

export function hostToolsOf({ context, statement }: CallRequest): HostTools {
  const { tools, conditions, hostBuilds } = context;
  if (tools.nvcc === undefined)
    throw new Failure(
      'machine',
      'A host function needs nvcc, which was not found.',
      'Install it, or launch the kernel itself in the annotation.',
    );
  const onBuild = (): void => conditions.onProgress?.(`Building ${statement.name} with nvcc`, 'compiling');
  return { ...tools, nvcc: tools.nvcc, cache: conditions.services.cache, building: hostBuilds, onBuild };
}

/** The translation units that name the function, likeliest first. */
function* unitsNaming({ source, context, statement }: CallRequest): Generator<TranslationUnit> {
  const around = context.translationUnitsAround(source);
  const name = new RegExp(
    `(?<![\\w$])${statement.name.replace(/^.*::\s*/, '').replaceAll('$', '\\$')}\\s*[(<]`,
  );
  const namesIt = (unit: TranslationUnit): boolean =>
    textsOf(unit).some((text) => name.test(text.replace(/\/\/.*|\/\*[^]*?\*\//g, '')));
  const own = around.of({ path: source.file, text: source.text });
  // A header that includes nothing takes its types from the source that includes it.
  const isFragment = isHeader(source.file) && !/#\s*include/.test(source.text);
  const withPackages = (unit: TranslationUnit): TranslationUnit[] => [around.withPackages(unit)[0] ?? unit];
  if (!isFragment && namesIt(own)) yield* withPackages(own);
  let count = 0;
  for (const includer of around.including(source.file)) {
    if (namesIt(includer)) yield* withPackages(includer);
    if (namesIt(includer) && ++count === MAX_INCLUDERS) break;
  }
  if (isFragment && namesIt(own)) yield own;
}

export async function lowerHostCall(request: CallRequest): Promise<LoweredHostCall> {
  const { source, kernel, case: target, point, statement, context, onCompiled } = request;
  const tools = hostToolsOf(request);
  const unit = context.unitOf(source, kernel);
  const lowering = new Lowering(
    kernel,
    target,
    statement,
    context.target.limits,
    dataOpener(source.file),
    point,
  );
  const { host } = lowering;
  let built: Pick<LoweredHostCall, 'code' | 'object' | 'buildExact'> | undefined;

  const build = async (call: NonNullable<typeof host.code>): Promise<NonNullable<typeof built>> => {
    const { questions } = host.questionnaire;
    const codes = (function* (): Generator<HostCode> {
      if (built) yield built.code;
      else for (const each of unitsNaming(request)) yield new HostCode(each, request, lowering.macros, tools);
    })();
    // Failures are not cached, so a unit with a build comes before one that would have to fail again.
    const tried: HostCode[] = [];
    for (const code of codes) {
      const object = code.recall(call, questions);
      if (object) return { code, object, buildExact: () => code.build(call, questions, true) };
      tried.push(code);
    }
    const failures: Error[] = [];
    for (const code of tried) {
      try {
        const object = await code.build(call, questions, false);
        return { code, object, buildExact: () => code.build(call, questions, true) };
      } catch (error) {
        if (!(error instanceof HostBuildFailure || error instanceof AnnotationError)) throw error;
        failures.push(error);
      }
    }
    throw (
      fewestErrors(failures) ??
      new AnnotationError(
        `\`${statement.name}\` is not declared in this file, its headers, or a source that includes it.`,
        statement.nameSpan,
      )
    );
  };

  for (let compiles = 0; compiles < MAX_COMPILES; compiles++) {
    const lowered = lowering.attempt();
    if (lowered && built) return { ...built, lowered, macros: lowering.macros };
    if (lowering.questionnaire.hasOpenQuestions) {
      await unit.compile(lowering.questionnaire, lowering.macros, onCompiled);
    } else if (host.code) {
      if (!built) await compileAhead(request, lowering.macros, unitsNaming(request));
      built = await build(host.code);
      const { questions } = host.questionnaire;
      const answerTo = readAnswers(built.object.binary.ptx, questions);
      if (answerTo) host.questionnaire.answer(questions.map((question) => answerTo(keyOf(question))));
      const lists = built.code.parameterLists;
      const parameters = lists.find(({ length }) => length === statement.args.length) ?? lists[0] ?? [];
      host.parameterNames = parameters.map(({ name }) => name);
      unit.translationUnit = built.code.translationUnit;
    }
  }
  throw new AnnotationError(
    `The values have not settled after ${MAX_COMPILES} compiles. A \`define.\` may depend on its own macro.`,
    statement,
  );
}

/** A header that fails alone has more errors than the source that includes it. */
function fewestErrors(failures: readonly Error[]): Error | undefined {
  const countOf = (failure: Error): number =>
    failure instanceof HostBuildFailure ? failure.diagnostics.length : 0;
  return failures.toSorted((a, b) => countOf(a) - countOf(b))[0];
}
