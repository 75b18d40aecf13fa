import { readAnswers } from '../../../../core/compile/answers';
import { toAnnotationError, toDiagnostics } from '../../../../core/compile/diagnostics';
import { laterTargetWarnings } from '../../../../core/compile/laterTarget';
import { isPlainInstance } from '../../../../core/compile/instances';
import {
  firstError,
  readMessages,
  withoutMessagesIn,
  type CompilerMessage,
} from '../../../../core/compile/log';
import {
  insertProbe,
  isProbeFile,
  PROBE_NAMESPACE,
  questionIndexOf,
  trailingProbe,
} from '../../../../core/compile/probe';
import { keyOf, Questionnaire, type Answers, type Question } from '../../../../core/compile/questions';
import type { AnnotationError } from '../../../../core/expression/errors';
import type { CompilerRecord, Dependency, Diagnostic, Warning } from '../../../../core/result/result';
import type { Kernel } from '../../../../core/source/kernels';
import type { File } from '../../../../core/source/preprocessor';
import type { Token } from '../../../../core/source/tokens';
import { codeDependency } from '../../../store/dependencies';
import { remember } from '../../../system/remembering';
import type { CudaSource } from '../source';
import { Batches } from './batches';
import type { Compiled, Compiler } from './compiler';
import type { CompilerDriver } from './driver';
import { explainFailure } from './failures';
import { leftOut } from './leftOut';
import { compileSliced, type Sliced } from './sliced';
import { tidyPath } from './sourceTree';
import type { TranslationUnit } from './translationUnit';
import type { TranslationUnits } from './translationUnits';
import { failsInProbe, tryCompiler } from './trial';

/** A result follows only the nearest of a package's headers. The cache of binaries follows them all. */
const MAX_PACKAGE_HEADERS = 50;

export type Binary = NonNullable<Compiled['binary']> & { readonly log: string };

export interface CompileContext {
  readonly compiler: Compiler;
  readonly drivers: readonly CompilerDriver[];
  readonly arch: string;
  readonly signal: AbortSignal | undefined;
  readonly log: (text: string) => void;
}

/** Called with each compile's messages, whether or not it succeeded. */
export type OnCompiled = (said: { diagnostics: Diagnostic[]; compiler: CompilerRecord }) => void;

/** What came of compiling an instance. */
export interface Trial {
  /** `fails` may be due to the arguments, and `always-fails` is not. */
  readonly verdict: 'compiles' | 'unknown-arguments' | 'fails' | 'always-fails';
  readonly error?: string;
}

interface Compilation {
  readonly questions: readonly Question[];
  readonly compiled: Sliced;
  readonly binary: Binary | undefined;
  readonly messages: readonly CompilerMessage[];
  readonly diagnostics: Diagnostic[];
  /** Gives the answer for a question's key. It is absent if there is no binary, or no kernel in it. */
  readonly answerTo: ((key: string) => Answers[keyof Answers]) | undefined;
}

/** A kernel and what it uses, compiled as often as it takes to answer the annotation's questions. */
export class KernelUnit {
  readonly file: string;
  /** The kernel's file, or the one that includes it if it does not compile alone. */
  translationUnit: TranslationUnit;
  /** The unit that is known to instantiate the kernel, and so declares its template arguments. */
  instantiatingUnit: TranslationUnit | undefined;
  /** Whether the probe had to go to the end of the translation unit. */
  private isProbeTrailing = false;
  private targetWarnings: Warning[] = [];
  private readonly logged = new WeakSet<Compilation>();
  private readonly batches = new Batches<Compilation>();
  private readonly digested = new Map<string, Dependency>();
  private readonly mentioned = new Map<string, boolean>();

  constructor(
    private readonly source: CudaSource,
    readonly kernel: Kernel,
    private readonly context: CompileContext,
    private readonly translationUnits: TranslationUnits,
  ) {
    this.file = source.file;
    this.translationUnit = translationUnits.of({ path: source.file, text: source.text });
  }

  /** The code of the file and of its own headers. */
  get texts(): string[] {
    const { file, tree } = this.translationUnit;
    return [file, ...tree.headers.values()].map(({ text }) => text.replace(/@bench.*/g, ''));
  }

  /** The paths and texts of the kernel's file, the file that includes it, and their headers. */
  get sources(): [string, string][] {
    const { file, tree } = this.translationUnit;
    const headers = Array.from(tree.headers, ([path, { text }]): [string, string] => [path, text]);
    return [[this.file, this.source.text], [file.path, file.text], ...headers];
  }

  /** The files that the kernel's file does not name: headers that a macro names or a package brings, and its includer. */
  get dependencies(): Dependency[] {
    const { file, computedHeaders, tree } = this.translationUnit;
    const { headers: own } = this.translationUnits.of(file).tree;
    const packaged = [...tree.headers].filter(([path]) => !own.has(path)).slice(0, MAX_PACKAGE_HEADERS);
    const includer = file.path === this.file ? [] : this.translationUnits.filesOf(file.path);
    return [
      ...Array.from(computedHeaders, ([path, text]) => ({ path, text })),
      ...includer,
      ...packaged.map(([path, { text }]) => ({ path, text })),
    ]
      .filter(({ path }) => path !== this.file)
      .map(({ path, text }) => remember(this.digested, path, () => codeDependency(path, text)));
  }

  get warnings(): Warning[] {
    const remedy = 'Correct that file, or give the flags in the settings.';
    const problems = this.translationUnit.problems.map((message): Warning => ({
      kind: 'build-settings',
      message,
      remedy,
    }));
    return [...problems, ...this.targetWarnings];
  }

  /** The path of one of the user's own files, however a tool spells it. */
  ownFile(path: string): string | undefined {
    const resolved = tidyPath(path);
    const { file, tree } = this.translationUnit;
    return resolved === file.path || tree.headers.has(resolved) ? resolved : undefined;
  }

  mentions(name: string): boolean {
    const pattern = new RegExp(`(?<![\\w$])${name.replaceAll('$', '\\$')}(?![\\w$])`);
    return remember(this.mentioned, name, () => this.texts.some((text) => pattern.test(text)));
  }

  /** Compiles, and answers the questionnaire. An `AnnotationError` says which question was at fault. */
  async compile(
    questionnaire: Questionnaire,
    macros: ReadonlyMap<string, string>,
    onCompiled?: OnCompiled,
  ): Promise<Binary> {
    const { questions } = questionnaire;
    const own = new Map(questions.map((question) => [keyOf(question), question]));
    const blameIn = ({ messages, questions: asked }: Compilation): AnnotationError | undefined =>
      toAnnotationError(
        messages,
        asked.map((question) => own.get(keyOf(question))),
      );
    const compilation = await this.batches.ask(
      this.batchOf(questions, macros),
      questions,
      (all) => this.compileWith(all, macros),
      (batch) => blameIn(batch) !== undefined || !toAnnotationError(batch.messages, batch.questions),
    );

    const { compiled, binary, diagnostics, answerTo } = compilation;
    this.logFailure(compilation);
    onCompiled?.({ diagnostics, compiler: compiled.compiler });
    if (!binary) {
      const errors = diagnostics.filter(({ severity }) => severity === 'error');
      const driver = this.context.drivers.find(({ name }) => name === compiled.compiler.name);
      if (errors.length === 0 && driver && failsInProbe(compiled.log))
        await tryCompiler(driver, this.translationUnit.flags, this.context);
      throw (errors.length === 0 ? blameIn(compilation) : undefined) ?? explainFailure(compiled, errors);
    }
    if (!answerTo) throw leftOut(this.kernel, this.file, this.translationUnit, this.context.arch);
    questionnaire.answer([...own.keys()].map(answerTo));
    for (const { text, span } of questions.filter(({ kind }) => kind === 'entry')) {
      const { symbol } = questionnaire.ask({ kind: 'entry', text, span });
      this.targetWarnings = laterTargetWarnings(binary.ptx, symbol, this.context.arch);
    }
    return binary;
  }

  /** Compiles one instance of the kernel, without a launch. */
  async compileAlone(
    templateArguments: string,
    onCompiled?: OnCompiled,
  ): Promise<{ binary: Binary; symbol: string }> {
    const questionnaire = new Questionnaire();
    const entry = { kind: 'entry', text: templateArguments, span: this.kernel.nameSpan } as const;
    questionnaire.note(entry);
    const binary = await this.compile(questionnaire, new Map(), onCompiled);
    return { binary, symbol: questionnaire.ask(entry).symbol };
  }

  /** Compiles an instance that may be wrong. A failure is neither thrown nor logged. */
  async tryInstance(templateArguments: string): Promise<Trial> {
    const questions = [{ kind: 'entry', text: templateArguments, span: this.kernel.nameSpan } as const];
    const { binary, answerTo, messages } = await this.batches.ask(
      this.batchOf(questions, new Map()),
      questions,
      (all) => this.compileWith(all, new Map()),
      () => true,
    );
    const first = messages.find(({ severity }) => severity === 'error');
    if (!first) return { verdict: binary && answerTo ? 'compiles' : 'always-fails' };
    const error = first.text
      .replaceAll('kl_probe::', '')
      .replace('alias template "kl_signature"', 'the kernel');
    if (first.place && isProbeFile(first.place.file)) return { verdict: 'unknown-arguments', error };
    return { verdict: first.place && !first.isInInstance ? 'always-fails' : 'fails', error };
  }

  /** The tokens that the device compiler sees. Undefined if the macros expand without end. */
  expand(macros: ReadonlyMap<string, string>): readonly Token[] | undefined {
    return this.translationUnit.expandFor(this.context.arch, macros)?.tokens;
  }

  /** Names the binary that the questions are about. */
  private batchOf(questions: readonly Question[], macros: ReadonlyMap<string, string>): string {
    const instance = questions.find(({ kind }) => kind === 'entry')?.text;
    return JSON.stringify([
      [...macros],
      instance,
      this.instantiatingUnit?.file.path === this.file ? undefined : this.instantiatingUnit?.file.path,
    ]);
  }

  /** Logs a failed compile once. If the code has errors of its own, those of the probe only follow from them. */
  private logFailure(compilation: Compilation): void {
    const { compiled, messages, questions } = compilation;
    if (compiled.binary || this.logged.has(compilation)) return;
    this.logged.add(compilation);
    const isOwnFault = messages.some(
      ({ severity, place }) => severity === 'error' && place && !isProbeFile(place.file),
    );
    if (isOwnFault) this.context.log(`${withoutMessagesIn(compiled.log, isProbeFile).trimEnd()}\n`);
    else if (!toAnnotationError(messages, questions)) this.context.log(`${compiled.log.trimEnd()}\n`);
  }

  /** The other translation units that may supply what the kernel's own lacks, likeliest first. */
  private *alternativesTo(failed: TranslationUnit): Generator<TranslationUnit> {
    const { translationUnits } = this;
    yield* translationUnits.withPackages(failed);
    const [includer] = failed.file.path === this.file ? translationUnits.including(this.file) : [];
    if (includer) yield* [includer, ...translationUnits.withPackages(includer)];
  }

  /** It keeps the translation unit that did best, for later compiles. */
  private async compileAnywhere(probed: File, macros: ReadonlyMap<string, string>): Promise<Sliced> {
    const first = this.translationUnit;
    let best = await compileSliced(first, probed, macros, this.context);
    for (const other of best.binary ? [] : this.alternativesTo(first)) {
      const again = await compileSliced(other, probed, macros, this.context);
      // An includer's macros may leave the kernel out.
      const hasKernel = again.binary?.ptx.includes(PROBE_NAMESPACE) ?? false;
      const knowsMoreNames =
        !again.binary &&
        /is undefined|namespace name/.test(best.log) &&
        readMessages(again.log).length < readMessages(best.log).length;
      if (hasKernel || knowsMoreNames) [this.translationUnit, best] = [other, again];
      if (hasKernel) break;
    }
    return best;
  }

  /** Puts the probe behind the kernel, or at a unit's end if the template arguments are unknown there. */
  private async compileProbed(
    questions: readonly Question[],
    macros: ReadonlyMap<string, string>,
  ): Promise<Sliced> {
    const { source, kernel, file, context } = this;
    const atEndOf = (unit: TranslationUnit): Promise<Sliced> => {
      const text = unit.file.text + trailingProbe(source.text, kernel, questions, macros);
      return compileSliced(unit, { path: unit.file.path, text }, macros, context);
    };
    if (this.isProbeTrailing) return atEndOf(this.translationUnit);
    const lacksArguments = ({ binary, log }: Sliced): boolean => {
      const index = binary ? undefined : questionIndexOf(firstError(log)?.place?.file ?? '');
      const question = questions[index ?? -1];
      return question?.kind === 'entry' && !isPlainInstance(question.text);
    };
    const probed = { path: file, text: insertProbe(source.text, file, kernel, questions, macros) };
    const behind = await this.compileAnywhere(probed, macros);
    for (const unit of lacksArguments(behind) ? this.unitsWithArguments() : []) {
      const trailing = await atEndOf(unit);
      // An error in the instance shows that its arguments were found.
      const isFound =
        trailing.binary?.ptx.includes(PROBE_NAMESPACE) ??
        (!lacksArguments(trailing) && firstError(trailing.log)?.isInInstance);
      if (!isFound) continue;
      [this.translationUnit, this.isProbeTrailing] = [unit, true];
      return trailing;
    }
    return behind;
  }

  /** The units that may declare the kernel's template arguments, likeliest first. */
  private *unitsWithArguments(): Generator<TranslationUnit> {
    const { instantiatingUnit, translationUnit } = this;
    yield instantiatingUnit ?? translationUnit;
    if (instantiatingUnit) return;
    const [first, second] = this.translationUnits.including(this.file);
    for (const includer of [first, second]) if (includer && includer !== translationUnit) yield includer;
  }

  private async compileWith(
    questions: readonly Question[],
    macros: ReadonlyMap<string, string>,
  ): Promise<Compilation> {
    const compiled = await this.compileProbed(questions, macros);
    const { flags } = this.translationUnit;
    const messages = readMessages(compiled.log);
    const defines = [...flags.defines, ...[...macros].map(([name, value]) => `${name}=${value}`)].map(
      (define) => `-D${define}`,
    );
    const diagnostics = toDiagnostics(messages, (path, line) => this.readLine(path, line)).map(
      (diagnostic) => ({
        ...diagnostic,
        file: this.ownFile(diagnostic.file) ?? diagnostic.file,
      }),
    );
    const answerTo = compiled.binary && readAnswers(compiled.binary.ptx, questions);
    const isOwnFault = diagnostics.some(({ severity }) => severity === 'error');
    // An unclosed bracket swallows the probe, which is then sliced away or blamed by the compiler.
    const unclosed = answerTo ? undefined : compiled.unclosed?.(isOwnFault);
    return {
      questions,
      compiled: {
        ...compiled,
        compiler: { ...compiled.compiler, flags: [...compiled.compiler.flags, ...defines] },
      },
      binary: unclosed ? undefined : compiled.binary && { ...compiled.binary, log: compiled.log },
      messages,
      diagnostics: unclosed ? [unclosed, ...diagnostics] : diagnostics,
      answerTo,
    };
  }

  private readLine(path: string, line: number): string | undefined {
    const file = this.ownFile(path);
    const text =
      file === this.translationUnit.file.path
        ? this.translationUnit.file.text
        : this.translationUnit.tree.headers.get(file ?? '')?.text;
    return text === undefined ? undefined : (text.split('\n', line).at(-1) ?? '');
  }
}
