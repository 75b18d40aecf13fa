// Runs host code up to the kernel's launches.
import { isSame } from '../parsing/callers';
import type { Entity } from '../parsing/module';
import { wordsOf, type Syntax } from '../parsing/syntax';
import { chooseOverload, deduce } from '../machine/calls';
import { Exit, Machine, OutOfSteps, type Branch, type Jump } from '../machine/machine';
import { construct, convert, fieldOf, type Place } from '../machine/objects';
import { choicesIn, combine, literal, variable, type Choice, type Term } from '../machine/terms';
import { DIM3, parametersOf } from '../machine/types';
import {
  ANY,
  asNumber,
  INPUT,
  newBuffer,
  startOf,
  truthOf,
  UNKNOWN,
  type Callable,
  type Cell,
  type Pointer,
  type Value,
} from '../machine/values';
import { usualValue, type Choices } from './choices';
import { loadFrom, forgetContents, storeInto } from './contents';
import { callRuntime } from './runtime';
import { callContainer } from './containers';
import { buffersIn, describeSite, type Goal, type Site } from './site';
import { callTorch, openTensor } from './torch';

const MAX_STEPS = 300_000;
const MAX_HELPER_STEPS = 20_000;
const MAX_LAUNCHES = 12;

/** The run has seen enough launches. */
export class EnoughLaunches extends Error {}

function lastStatement(node: Syntax | undefined): Syntax | undefined {
  return node?.type === 'compound_statement' ? lastStatement(node.children.at(-1)) : node;
}

const isFatal = (node: Syntax | undefined): boolean =>
  /^(?:throw\b|(?:std :: )?(?:exit|abort) \()/.test(lastStatement(node)?.text ?? '');
const leaves = (node: Syntax | undefined): boolean =>
  isFatal(node) || /^(?:return|goto|continue)_/.test(lastStatement(node)?.type ?? '');

export class HostInterpreter extends Machine {
  readonly keepsStructs = true;
  readonly shortLoop = 8;
  readonly sites: Site[] = [];
  readonly symbols = new Map<string, Value>();
  private readonly decisions: Site['decisions'][number][] = [];
  /** The body of the running function, if it may lead to the kernel. */
  private body: Syntax | undefined;
  private plainLoops = 0;
  /** The number of enclosing branches inside loops. Skipped iterations may take their other side. */
  private loopBranches = 0;
  hasOpenSizes = false;
  private repeats = 0;

  /** Without `isFromMain`, a global may have been set by code that does not run here. */
  constructor(
    readonly goal: Goal,
    readonly choices: Choices,
    private readonly isFromMain: boolean,
  ) {
    super(goal.modules, MAX_STEPS);
  }

  leadsToKernel(node: Syntax | undefined): boolean {
    const words = node && wordsOf(node);
    return words !== undefined && [...this.goal.leads].some((name) => words.has(name));
  }

  private leadsOnAfter({ at, text }: Syntax): boolean {
    const { body } = this;
    const rest = body?.text.slice(at + text.length - body.at) ?? '';
    return [...this.goal.leads].some((name) => rest.includes(` ${name} `));
  }

  /** Makes a condition hold or fail: by restarting with another choice, or else by forcing it. */
  insist(condition: Value, holds: boolean, node: Syntax): void {
    const term = asNumber(condition);
    // A condition in a helper function, such as a check of the machine, says nothing about the launch.
    if (!term || this.plainLoops > 0 || (!this.body && choicesIn(term).length === 0)) return;
    if (this.sites.length === 0) this.choices.want(term, holds);
    this.decisions.push({ condition: term, holds, forcedAt: truthOf(term) === holds ? undefined : node });
  }

  branch(condition: Value, whenTrue: Branch, whenFalse: Branch, node: Syntax): Jump {
    const [yes, no] = [whenTrue.node, whenFalse.node];
    const [yesLeads, noLeads] = [this.leadsToKernel(yes), this.leadsToKernel(no)];
    const leadsOn = (yesLeads !== noLeads || leaves(yes) || leaves(no)) && this.leadsOnAfter(node);
    const isDeadEnd = (side: Syntax | undefined): boolean =>
      !this.leadsToKernel(side) && (leadsOn ? leaves(side) : isFatal(side));
    const wanted =
      yesLeads !== noLeads && !leadsOn ? yesLeads : isDeadEnd(yes) ? false : isDeadEnd(no) ? true : undefined;
    // An unknown condition is assumed to test an option that was not given, or a set-up that succeeded.
    const guess = wanted ?? (yesLeads || (!noLeads && /alloc/i.test(yes?.text ?? '')));
    const side = (this.sites.length === 0 ? wanted : undefined) ?? truthOf(condition) ?? guess;
    if (wanted !== undefined || yesLeads || noLeads || /[^=!<>]=[^=]|\breturn\b|\?/.test(node.text))
      this.insist(condition, side, node);
    const count = Number(this.plainLoops > 0);
    this.loopBranches += count;
    try {
      return (side ? whenTrue : whenFalse).run();
    } finally {
      this.loopBranches -= count;
    }
  }

  select(value: Value, labels: Parameters<Machine['select']>[1], node: Syntax): number | undefined {
    const term = asNumber(value);
    const all = labels.map(({ value: label, nodes }, index) => ({
      index,
      label: asNumber(label),
      leads: nodes.some((each) => this.leadsToKernel(each)),
    }));
    const natural =
      term && (all.find(({ label }) => label?.value === term.value) ?? all.find(({ label }) => !label));
    // If the cases offer several sizes, prefer the one nearest to 128.
    const oddness = ({ label }: (typeof all)[number]): number =>
      !label ? 99 : label.value < 16 ? 9 : Math.abs(Math.log2(label.value / 128));
    const leading = all.filter(({ leads }) => leads).sort((a, b) => oddness(a) - oddness(b));
    const isSteered = !natural?.leads && this.sites.length === 0 && !(natural && this.leadsOnAfter(node));
    const { index, label } = (isSteered ? leading[0] : undefined) ?? natural ?? {};
    if (term && label) this.insist(combine('==', term, label), true, node);
    return index;
  }

  inCall(body: Syntax, args: readonly Value[], run: () => Value): Value {
    const { body: outer, maxSteps } = this;
    const leads =
      this.leadsToKernel(body) ||
      args.some(
        (arg) => arg.kind === 'function' && (this.goal.leads.has(arg.name) || this.leadsToKernel(arg.lambda)),
      );
    this.body = leads ? body : undefined;
    if (!leads) this.maxSteps = Math.min(maxSteps, this.steps + MAX_HELPER_STEPS);
    try {
      return run();
    } catch (error) {
      if (leads || !(error instanceof Exit || (error instanceof OutOfSteps && this.steps < maxSteps)))
        throw error;
      args.forEach(forgetContents);
      return UNKNOWN;
    } finally {
      [this.body, this.maxSteps] = [outer, maxSteps];
    }
  }

  /** Detects a timing loop, whose iterations only repeat an earlier launch. */
  override watchIteration(): () => boolean {
    const {
      repeats,
      sites: { length },
    } = this;
    return () => this.repeats > repeats && this.sites.length === length;
  }

  inLoop(node: Syntax, run: () => Jump): Jump {
    const count = Number(!this.leadsToKernel(node));
    this.plainLoops += count;
    try {
      return run();
    } finally {
      this.plainLoops -= count;
    }
  }

  /**
   * Records the condition, because the result of a loop such as `while (p < n) p *= 2` is valid only while
   * the loop ends at the same iteration.
   */
  noteLoopCondition(condition: Value, isIrregular: boolean): void {
    const term = asNumber(condition);
    if (!term || !isIrregular || this.plainLoops !== 1) return;
    if (term.value !== 0 && this.decisions.at(-1)?.condition.args[1] === term.args[1]) this.decisions.pop();
    this.decisions.push({ condition: term, holds: term.value !== 0 });
  }

  load(pointer: Pointer): Value {
    const { buffer, offset, pointee } = pointer;
    if (!offset || !/struct|pointer/.test(pointee.form)) return loadFrom(pointer);
    const cell = buffer.cells.get(offset.value) ?? { value: construct(this, pointee, []), type: pointee };
    buffer.cells.set(offset.value, cell);
    buffer.contents = { kind: 'unknown' };
    return cell.value;
  }

  store(pointer: Pointer, value: Value): void {
    const { buffer, offset, pointee } = pointer;
    if (offset && /struct|pointer/.test(pointee.form))
      buffer.cells.set(offset.value, { value: convert(this, value, pointee), type: pointee });
    storeInto(pointer, this.loopBranches > 0 && value.kind === 'number' ? UNKNOWN : value);
  }

  callLibrary(callee: Callable, args: readonly Value[], node: Syntax): Value {
    return (
      callTorch(this, callee, args, node) ??
      callContainer(this, callee, args) ??
      callRuntime(this, callee, args, node)
    );
  }

  /** An integer that a call was to fill in, and that is still unknown, came from a file or the like. */
  override noteCall(places: readonly (Place | undefined)[], node: Syntax): void {
    for (const place of places) {
      const value = place && !('kind' in place) ? place.value : undefined;
      const cell = value?.kind === 'cells' && value.length === 1 ? value.cells.get(0) : undefined;
      if (cell?.type.form === 'integer' && cell.value.kind === 'unknown' && !cell.value.isFromGpu)
        this.write(cell, this.named(cell, INPUT, node, false));
    }
  }

  keyOf({ token, at }: Syntax, name: string): string {
    return `${token.reading.file.path} ${token.start} ${at} ${name}`;
  }

  chosen(name: string, key: string, kind: Choice['kind'], value: Term): Term {
    const set = this.choices.values.get(key);
    this.hasOpenSizes ||= kind === 'open' && value.value === this.choices.size;
    return variable(name, set === undefined ? value : literal(set), { key, kind });
  }

  /** A number that the code leaves to its caller. */
  open(name: string, key: string, type: Cell['type']): Term {
    return this.chosen(name, key, 'open', usualValue(name, type) ?? literal(this.choices.size));
  }

  named({ name, type }: Cell, value: Value, node: Syntax, isConstant: boolean): Value {
    if (value.kind === 'unknown') {
      if (type.form === 'pointer' && type.inner?.form !== 'struct')
        return startOf(newBuffer(undefined, { kind: 'unknown' }), type.inner ?? ANY);
      if (type.form === 'tensor' && value.isInput)
        return openTensor(name ?? 'tensor', this.keyOf(node, name ?? ''));
      if (type.fields?.length && type !== DIM3 && value.isInput) {
        const fields = type.fields.map((field): [string, Cell] => {
          const cell = { name: `${name ?? ''}_${field.name}`, type: field.type, value };
          return [
            field.name,
            { type: field.type, value: this.deeper(() => this.named(cell, value, node, false)) },
          ];
        });
        return { kind: 'struct', type, fields: new Map(fields) };
      }
      const isNumber = /integer|float|bool/.test(type.form);
      return value.isInput && isNumber && this.plainLoops === 0
        ? this.open(name ?? 'size', this.keyOf(node, name ?? ''), type)
        : value;
    }
    if (value.kind !== 'number' || name === undefined) return value;
    if (value.isNameless && this.body) return Object.assign(value, { name, isNameless: false });
    if (value.op === 'variable' || this.plainLoops > 0 || (value.op === 'literal' && !this.body))
      return value;
    return value.op === 'literal'
      ? this.chosen(name, this.keyOf(node, name), isConstant ? 'fixed' : 'default', value)
      : variable(name, value);
  }

  initial({ declaration: { specifiers, tokens }, syntax }: Entity, cell: Cell): Value {
    const { value, name = '', type } = cell;
    const isConstant = specifiers.has('const') || specifiers.has('constexpr');
    const isZero =
      asNumber(value)?.value === 0 || (value.kind === 'unknown' && !tokens.some(({ text }) => text === '='));
    if (!syntax) return value;
    if (!isConstant && isZero && (type.form === 'pointer' || !this.isFromMain))
      return this.named(cell, UNKNOWN, syntax, false);
    if (value.kind !== 'number') return value;
    // A constant that the kernel's own code uses is compiled in, so the launch cannot vary it.
    const { kernel } = this.goal;
    const isParameter =
      kernel.syntax && parametersOf(kernel.syntax).some((parameter) => wordsOf(parameter).has(name));
    if (isConstant && kernel.words.has(name) && !isParameter) return literal(value.value, value.isFloat);
    return value.op === 'literal'
      ? this.chosen(name, this.keyOf(syntax, name), isConstant ? 'fixed' : 'default', value)
      : value;
  }

  override launch(
    kernel: Callable,
    [grid, block, shared]: readonly Value[],
    args: readonly Value[],
    node: Syntax,
    more: Pick<Site, 'cluster' | 'isCooperative'> = {},
  ): void {
    const entity = chooseOverload(kernel, args);
    const syntax = entity?.syntax;
    if (!entity || !syntax || !isSame(entity, this.goal.kernel)) {
      const parameters = syntax ? parametersOf(syntax) : [];
      for (const [i, arg] of args.entries())
        if (!/\bconst\b.*\*/.test(parameters[i]?.text ?? ''))
          for (const buffer of buffersIn(arg)) buffer.contents = { kind: 'unknown' };
      return;
    }
    const site: Site = {
      node,
      templateArguments: deduce(syntax, kernel.templateArguments ?? [], args),
      grid: this.sizesOf(grid),
      block: this.sizesOf(block),
      sharedBytes: shared ? asNumber(shared) : literal(0),
      ...more,
      args: args.map((arg) => convert(this, arg, ANY)),
      contents: new Map(args.flatMap(buffersIn).map((buffer) => [buffer, buffer.contents])),
      symbols: new Map(this.symbols),
      decisions: [...this.decisions],
    };
    if (this.sites.some((other) => describeSite(other) === describeSite(site))) this.repeats++;
    else this.sites.push(site);
    if (this.sites.length >= MAX_LAUNCHES) throw new EnoughLaunches();
  }

  sizesOf(value: Value | undefined): Term[] | undefined {
    const struct = convert(this, value ?? UNKNOWN, DIM3);
    const sizes =
      struct.kind === 'struct'
        ? ['x', 'y', 'z'].flatMap((axis) => asNumber(fieldOf(struct, axis).value) ?? [])
        : [];
    return sizes.length === 3 ? sizes : undefined;
  }
}
