import { templateArgumentsOf } from '../capture/annotation';
import { lowerCapture, type CaptureContext, type LoweredCapture } from '../capture/lowering';
import { parameterTypeText } from '../compile/probe';
import { askLayout } from '../compile/layouts';
import { Questionnaire, type Answers } from '../compile/questions';
import type { Limits } from '../gpu/gpu';
import { CallLowering } from '../hostFunction/lowering';
import { lowerReference, toleranceNamed, type Argument, type LoweredReference } from '../reference/lowering';
import type { Given } from '../reference/tolerance';
import { readOutputNames, readReference } from '../reference/syntax';
import type { Launch, Result } from '../result/result';
import type { PeakName } from '../roofline/peaks';
import type { Work } from '../roofline/roofline';
import { needsTemplateArguments, type Kernel } from '../source/kernels';
import { spell, tokenize, type Token } from '../source/tokens';
import { type Case } from './annotation';
import { isVariable } from './names';
import { isTrue } from '../expression/arithmetic';
import { all, AnnotationError, mapAll, Pending } from '../expression/errors';
import { Evaluator, type Point } from './evaluator';
import { ExpressionParser } from '../expression/parser';
import type { FillContext, OpenData } from './fills';
import { toCount, toDim3, toNumeric } from './functions';
import { macrosOf } from './macros';
import { planMemory, type Global, type Memory } from './memory';
import { pack, type LayoutOf } from './packing';
import type { Geometry } from './plan';
import { Dropped, firstPoint } from './points';
import type { Expression } from '../expression/syntax';
import { isCall, type CallStatement, type LaunchStatement } from './statements';
import { describeValue, toVariable, type Value } from './values';
import { readPeak, readWork } from './work';

/** A case at one point, with everything evaluated. */
export interface Lowered extends Memory {
  readonly symbol: string;
  readonly geometry: Geometry;
  readonly launch: Launch;
  readonly variables: Result['variables'];
  readonly work: Work;
  readonly peak: PeakName | undefined;
  readonly reference: LoweredReference | undefined;
  readonly tolerance: Given;
  /** For a replay, whose memory is planned once the variables that the kernel uses are known. */
  readonly captured?: LoweredCapture;
  /** The host function with its template arguments. Only running it gives the symbol and the geometry. */
  readonly callee?: string;
  readonly point: Point;
  /** The annotation's names from which something else was computed. */
  readonly computedWith: ReadonlySet<string>;
}

const UNKNOWN_GEOMETRY: Geometry = { grid: [1, 1, 1], block: [1, 1, 1], sharedBytes: 0, cooperative: false };

/** The evaluated arguments of a launch, and their memory. */
type Passed = Memory &
  Pick<Lowered, 'symbol' | 'reference' | 'captured' | 'callee'> & {
    templateArguments: string;
    args: Launch['arguments'];
    globals?: Launch['globals'];
  };

/**
 * Turns an annotated case into a launch. `attempt` gives undefined while it has open questions:
 * compile with `macros` and the questionnaire's questions, answer them, and attempt again.
 */
export class Lowering {
  readonly questionnaire = new Questionnaire();
  macros: ReadonlyMap<string, string> = new Map();
  /** For a host function: its code, and the questions that building that code answers. */
  readonly host = new CallLowering();

  constructor(
    private readonly kernel: Kernel,
    private readonly target: Case,
    private readonly statement: LaunchStatement,
    private readonly limits: Limits | undefined,
    private readonly openData: OpenData,
    /** The point to lower. By default, the first one that `where` keeps. */
    private readonly point?: Point,
    /** The capture to replay, for a launch whose arguments are `captured`. */
    private readonly capture?: CaptureContext,
  ) {}

  /** Throws `Dropped` for a point that a `where` drops. */
  attempt(): Lowered | undefined {
    const { target, questionnaire, limits } = this;
    try {
      const point = this.point ?? firstPoint(target, { questionnaire, limits });
      const evaluator = new Evaluator(target, { questionnaire, limits }, point);
      if (this.adoptMacros(evaluator)) return undefined;
      if (!target.conditions.every((condition) => evaluator.isTrue(condition))) throw new Dropped();
      return { ...this.lower(evaluator), point };
    } catch (error) {
      if (error instanceof Pending) return undefined;
      throw error;
    }
  }

  /**
   * Updates the macros. Returns true if they changed after a compile, whose answers may then be out of date.
   */
  private adoptMacros(evaluator: Evaluator): boolean {
    const macros = macrosOf(this.target, evaluator);
    const changed = JSON.stringify([...macros]) !== JSON.stringify([...this.macros]);
    this.macros = macros;
    return changed && this.questionnaire.questions.length > 0;
  }

  private lower(evaluator: Evaluator): Omit<Lowered, 'point'> {
    const setting = (name: string): Value | undefined => {
      const value = evaluator.variable(name);
      return value && evaluator.resolve(value);
    };
    const { capture, statement } = this;
    const [geometry, passed, work, peak, atol, rtol, named] = all(
      () => this.geometry(evaluator, setting),
      () =>
        isCall(statement)
          ? this.calledArguments(evaluator, statement)
          : capture
            ? this.capturedArguments(evaluator, capture)
            : this.writtenArguments(evaluator),
      () => readWork(evaluator),
      () => readPeak(evaluator),
      () => toleranceNamed('atol', evaluator),
      () => toleranceNamed('rtol', evaluator),
      () =>
        mapAll(
          [...this.target.definitions.keys()].filter(isVariable),
          (name) => [name, evaluator.variable(name)] as const,
        ),
    );
    const { templateArguments, args, globals, ...rest } = passed;
    const variables = named.flatMap(([name, value]) =>
      value && value.kind !== 'pointer' ? [[name, toVariable(evaluator.resolveIfKnown(value))] as const] : [],
    );
    const instance = this.kernel.qualifiedName + templateArguments;
    return {
      ...rest,
      geometry,
      launch: {
        origin: capture ? 'captured' : 'annotation',
        ...geometry,
        instance,
        arguments: args,
        globals,
      },
      variables: Object.fromEntries(variables),
      work,
      peak,
      tolerance: { atol, rtol },
      computedWith: evaluator.computedWith,
    };
  }

  private capturedArguments(evaluator: Evaluator, context: CaptureContext): Passed {
    const { kernel, statement, target, questionnaire } = this;
    const templateArguments = statement.templateArguments
      ? this.templateArguments(evaluator)
      : templateArgumentsOf(context.capture.launch);
    const call = { kernel, templateArguments, span: statement };
    const fills = { layoutOf: this.layoutNamed(), openData: this.openData };
    const captured = lowerCapture(context, call, { target, evaluator, questionnaire, context: fills });
    const { symbol, arguments: args } = captured;
    const memory = { parameters: [], allocations: [], sources: [] };
    return { ...memory, symbol, templateArguments, args, reference: captured.reference, captured };
  }

  private calledArguments(evaluator: Evaluator, statement: CallStatement): Passed {
    const { target, host } = this;
    const written = readReference(target);
    readOutputNames(target);
    const { callee, packed, shown, args } = host.lower(statement, target, evaluator);
    const context: FillContext = { layoutOf: host.layoutOf, openData: this.openData };
    const memory = planMemory(packed, [], context);
    const sizeOf = (value: Value): number | undefined =>
      memory.allocations[
        memory.sources.findIndex(({ buffer }) => value.kind === 'pointer' && buffer === value.buffer)
      ]?.sizeBytes;
    return {
      ...memory,
      symbol: '',
      templateArguments: '',
      callee,
      args: shown.map(({ value, ...rest }) => ({
        ...rest,
        value: describeValue(value),
        sizeBytes: sizeOf(value),
      })),
      reference: written && lowerReference(written, { target, evaluator, args, memory, context }),
    };
  }

  private writtenArguments(evaluator: Evaluator): Passed {
    const written = readReference(this.target);
    readOutputNames(this.target);
    const [call, globals] = all(
      () => this.call(evaluator),
      () => this.globals(evaluator),
    );
    const context: FillContext = { layoutOf: this.layoutNamed(), openData: this.openData };
    const memory = planMemory(
      call.args.map(({ packed }) => packed),
      globals,
      context,
    );
    const sizeOf = (index: number): number | undefined =>
      memory.allocations[memory.parameters[index]?.pointers[0]?.allocation ?? -1]?.sizeBytes;
    const args = call.args.map(({ name, type, value }, i) => ({
      name,
      type,
      value: describeValue(value),
      sizeBytes: value.kind === 'pointer' ? sizeOf(i) : undefined,
    }));
    return {
      ...memory,
      symbol: call.symbol,
      templateArguments: call.templateArguments,
      args,
      globals:
        globals.length > 0
          ? globals.map(({ name, value }) => `${name} = ${describeValue(value)}`)
          : undefined,
      reference:
        written &&
        lowerReference(written, { target: this.target, evaluator, args: call.args, memory, context }),
    };
  }

  private geometry(evaluator: Evaluator, setting: (name: string) => Value | undefined): Geometry {
    const { statement } = this;
    if (isCall(statement)) return UNKNOWN_GEOMETRY;
    const [grid, block, sharedBytes, cluster, cooperative] = all(
      () => toDim3(evaluator.valueOf(statement.grid), 'The grid'),
      () => toDim3(evaluator.valueOf(statement.block), 'The block'),
      () =>
        statement.sharedBytes ? toCount(evaluator.valueOf(statement.sharedBytes), 'Shared memory', 0) : 0,
      () => setting('cluster'),
      () => setting('cooperative'),
    );
    return {
      grid,
      block,
      sharedBytes,
      cluster: cluster && toDim3(cluster, 'The cluster'),
      cooperative: cooperative !== undefined && isTrue(toNumeric(cooperative)),
    };
  }

  private templateArguments(evaluator: Evaluator): string {
    const { kernel, statement } = this;
    const given = statement.templateArguments;
    if (!given && needsTemplateArguments(kernel)) {
      const names = kernel.templateParameters.map(({ name }) => name ?? '?').join(', ');
      throw new AnnotationError(
        `Give the template arguments: \`${kernel.name}<${names}><<<...>>>\`.`,
        statement.nameSpan,
      );
    }
    if (given && kernel.templateParameters.length === 0 && !kernel.declaredName.includes('<')) {
      throw new AnnotationError(`\`${kernel.name}\` is not a template.`, statement.nameSpan);
    }
    return given
      ? `<${mapAll(given, (node) => evaluator.toSource(evaluator.evaluate(node))).join(', ')}>`
      : '';
  }

  private call(evaluator: Evaluator): {
    symbol: string;
    templateArguments: string;
    args: Argument[];
  } {
    const { kernel, statement, questionnaire } = this;
    const nodes = this.argumentsWithDefaults(evaluator);
    const templateSpan = {
      start: statement.start,
      end: statement.templateArguments?.at(-1)?.end ?? statement.nameSpan.end,
    };
    const typeText = (i: number): string =>
      parameterTypeText(kernel.templateParameters.length > 0 ? this.templateArguments(evaluator) : '', i);
    const [entry, values] = all(
      (): Answers['entry'] =>
        questionnaire.ask({ kind: 'entry', text: this.templateArguments(evaluator), span: templateSpan }),
      () =>
        mapAll(nodes, (node, i) => {
          const value = (i < statement.args.length ? evaluator : evaluator.withoutVariables()).evaluate(node);
          // The layout is requested together with the entry, which saves a compile.
          if (value.kind === 'list')
            questionnaire.note({ kind: 'layout', text: typeText(i), names: value.names, span: value.span });
          return evaluator.resolve(value);
        }),
    );
    if (entry.parameters.length !== values.length) throw this.wrongCount(entry.parameters.length);

    const args = mapAll(entry.parameters, (type, i) => {
      const name =
        (kernel.parameters.length === values.length ? kernel.parameters[i]?.name : undefined) ??
        `argument${i + 1}`;
      const value = values[i] ?? { kind: 'null', span: statement };
      return {
        name,
        type: type.name,
        value,
        packed: pack(
          value,
          type,
          name,
          this.layoutNamed((inner) => (inner === type ? typeText(i) : inner.name)),
        ),
      };
    });
    return { symbol: entry.symbol, templateArguments: this.templateArguments(evaluator), args };
  }

  private argumentsWithDefaults(evaluator: Evaluator): Expression[] {
    const { kernel, statement } = this;
    // A default may name the template's parameters, which mean nothing outside it.
    const instantiate = (tokens: readonly Token[], known = kernel.templateParameters.length): string =>
      spell(
        tokens.map((token) => {
          const i = kernel.templateParameters.slice(0, known).findIndex(({ name }) => name === token.text);
          if (i < 0) return token;
          const given = statement.templateArguments?.[i];
          const text = given
            ? evaluator.toSource(evaluator.evaluate(given))
            : instantiate(kernel.templateParameters[i]?.defaultValue ?? [], i);
          return { ...token, text: !given && /[-+*/<>]/.test(text) ? `(${text})` : text };
        }),
      );
    const defaults = kernel.parameters.slice(statement.args.length).flatMap(({ defaultValue }) => {
      if (!defaultValue) return [];
      const tokens = tokenize(instantiate(defaultValue)).map((token) => ({
        ...token,
        ...statement.argsSpan,
      }));
      return [ExpressionParser.one(tokens, statement.argsSpan)];
    });
    const nodes = [...statement.args, ...defaults];
    // A pack or a macro among the parameters leaves the counting to the compiler.
    const isPlain = kernel.parameters.every(({ name, tokens }) => name && !/\.\.\.|\(/.test(spell(tokens)));
    if (isPlain && !kernel.hasConditionalParameters && nodes.length !== kernel.parameters.length) {
      throw this.wrongCount(kernel.parameters.length);
    }
    return nodes;
  }

  private wrongCount(count: number): AnnotationError {
    const { kernel, statement } = this;
    const takes = `${count} argument${count === 1 ? '' : 's'}`;
    return new AnnotationError(
      `\`${kernel.name}\` takes ${takes}, not ${statement.args.length}.`,
      statement.args[count] ?? statement.argsSpan,
    );
  }

  private layoutNamed(nameOf: (type: Parameters<LayoutOf>[0]) => string = (type) => type.name): LayoutOf {
    return (type, span, wanted) => askLayout(this.questionnaire, { ...wanted, text: nameOf(type), span });
  }

  private globals(evaluator: Evaluator): Global[] {
    const filled = [...this.target.definitions.values()].filter(({ name }) => name.startsWith('global.'));
    return mapAll(filled, ({ name: fullName, nameSpan: span, value }) => {
      const name = fullName.slice('global.'.length);
      const [symbol, type, resolved] = all(
        () => this.questionnaire.ask({ kind: 'variable', text: name, span }),
        () => evaluator.typeOf(`decltype((${name}))`, span),
        () => evaluator.resolve(evaluator.variable(fullName) ?? evaluator.evaluate(value)),
      );
      return { name, symbol, type, value: resolved };
    });
  }
}
