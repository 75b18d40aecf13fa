// Axes for a CUDA launch that has none. A number is proposed only if the launch follows it.
import { calledName, childrenOf, type Expression } from '../../expression/syntax';
import type { Limits } from '../../gpu/gpu';
import { MAX_BLOCK_THREADS, WARP_THREADS } from '../../gpu/occupancy';
import type { Case } from '../../launch/annotation';
import { DEFINE, isVariable, WORK_NAMES } from '../../launch/names';
import { isCall, type KernelStatement } from '../../launch/statements';
import type { Kernel } from '../../source/kernels';
import { spell, type Token } from '../../source/tokens';
import { certainConditions } from './conditions';
import { LaunchTerms, type Scope } from './launchTerms';
import { axisText, halvesAndDoubles, isPadding, mayBeShare, roleOf, valuesNear } from './names';
import { isKernel, namesIn, tokensInside, type Part, type Program, type Reached } from './program';

export interface ProposedFor {
  readonly kernel: Kernel;
  /** The kernel's declaration in the program. */
  readonly part: Part;
  readonly program: Program;
  readonly case: Case;
  readonly limits: Limits | undefined;
  /** For an inferred launch, the function that it was taken from. */
  readonly launcher: Part | undefined;
}

const MAX_AXES = 12;
const BUFFER_MAKER = /^(?:randn?|randint|zeros|ones|full|iota|empty)$/;
const BLOCK_SHAPES = ['8, 8', '16, 8', '16, 16', '32, 4', '32, 8', '32, 16', '32, 32', '64, 4', '128, 2'];

const buffersIn = (node: Expression): Expression[] =>
  BUFFER_MAKER.test(calledName(node) ?? '') ? [node] : childrenOf(node).flatMap(buffersIn);

/** The tokens of the products that find a block's place, such as `blockIdx.y * TILE`. */
function placingTokens(code: readonly Token[]): Token[] {
  const aliases = Array.from(
    spell(code).matchAll(/(\w+) ?= ?blockIdx ?\. ?[xyz] ?[;,]/g),
    ([, name]) => name,
  );
  const products: Token[][] = [[]];
  let depth = 0;
  for (const token of code) {
    depth =
      token.text === ';' ? 0 : Math.max(0, depth + Number(token.text === '(') - Number(token.text === ')'));
    if (/^[;{}]$/.test(token.text) || (depth === 0 && /^[-+,=]$/.test(token.text))) products.push([]);
    else products.at(-1)?.push(token);
  }
  return products
    .filter((each) => each.some(({ text }) => text === 'blockIdx' || aliases.includes(text)))
    .flat();
}

/** The tokens of the bounds of arrays in shared memory or registers, and the counts of `#pragma unroll`. */
function shapingTokens(code: readonly Token[]): Token[] {
  return code.flatMap(({ text }, at) => {
    if (text === 'unroll') return code.slice(at + 1, at + 2);
    const isDeclared = code[at - 1]?.kind === 'name' && !/^(?:return|else)$/.test(code[at - 1]?.text ?? '');
    const bounds: Token[] = [];
    for (let open = at + 1; isDeclared && code[open]?.text === '[';) {
      const inside = tokensInside(code, open);
      bounds.push(...inside);
      open += inside.length + 2;
    }
    return bounds;
  });
}

/** What the kernel reaches, and for a call also what its host function reaches. */
export function reachedBy({
  program,
  part,
  case: target,
}: Pick<ProposedFor, 'program' | 'part' | 'case'>): Reached {
  const { launch, definitions } = target;
  const nodes = [launch?.templateArguments, launch?.grid, launch?.block, launch?.sharedBytes, launch?.args];
  const named = [
    ...nodes.flatMap((each) => each ?? []),
    ...Array.from(definitions.values(), ({ value }) => value),
  ]
    .flatMap(({ tokens }) => namesIn(tokens))
    .filter((name) => !definitions.has(name));
  if (!isCall(launch)) return program.reach([part, ...named]);
  return program.reach([part, ...named, launch.name.split('::').at(-1) ?? ''], (each) => !isKernel(each));
}

class Proposal {
  private readonly code: Reached;
  private readonly reached: Reached;
  private readonly terms: LaunchTerms;
  private readonly launch: KernelStatement | undefined;
  /** The axes by name, and the overrides that make the launch follow them. */
  private readonly axes = new Map<string, string>();
  private readonly followers = new Map<string, string>();
  /** The variables that stand for a constant of the kernel, and so cannot change alone. */
  private readonly tied = new Set<string>();

  constructor(private readonly given: ProposedFor) {
    const { kernel, part, program, case: target, limits } = given;
    this.code = program.reach([part]);
    this.reached = reachedBy(given);
    this.terms = new LaunchTerms(kernel, target, this.reached.constants, limits);
    this.launch = isCall(target.launch) ? undefined : target.launch;
  }

  overrides(): string[] {
    this.proposeNumbers();
    this.proposeBlock();
    const conditions = certainConditions(
      this.given.part.tokens,
      this.launch?.block.tokens,
      this.terms,
      new Set([...this.axes.keys(), ...this.followers.keys()]),
    );
    const followers = Array.from(this.followers, (parts) => parts.join(' = '));
    return this.axes.size > 0 ? [...this.axes.values(), ...followers, ...conditions] : [];
  }

  private namesOf(nodes: readonly (Expression | undefined)[]): Set<string> {
    return this.namesBehind(
      nodes.flatMap((node) => node?.tokens ?? []),
      'annotation',
    );
  }

  private namesBehind(tokens: readonly Token[], scope: Scope): Set<string> {
    const free = tokens.filter(
      ({ kind }, i) => kind === 'name' && (tokens[i - 1]?.text !== '.' || tokens[i - 2]?.text === 'define'),
    );
    const distinct = new Map(free.map((token) => [token.text, token]));
    return new Set([...distinct.values()].flatMap((token) => [...this.terms.expand([token], scope).names]));
  }

  private add(name: string, current: number | string, others: readonly (number | string)[]): boolean {
    const text = this.axes.size < MAX_AXES ? axisText(name, current, others) : undefined;
    if (text !== undefined) this.axes.set(name, text);
    return text !== undefined;
  }

  /** The names that give a buffer's size or the declared work. */
  private problemNames(): Set<string> {
    const { definitions, launch } = this.given.case;
    const values = [...Array.from(definitions.values(), ({ value }) => value), ...(launch?.args ?? [])];
    return this.namesOf([
      ...values.flatMap(buffersIn),
      ...WORK_NAMES.map((name) => definitions.get(name)?.value),
    ]);
  }

  /** Proposes the macros, the constants and the variables that reach the kernel. */
  private proposeNumbers(): void {
    const { launch, terms, code, given } = this;
    const { definitions, launch: statement } = given.case;
    const problem = this.problemNames();
    const inBlock = this.namesOf([launch?.block]);
    const inShape = this.namesOf([launch?.grid, launch?.block]);
    const inTemplate = this.namesOf(statement?.templateArguments ?? []);
    const inArguments = this.namesOf(statement?.args ?? []);
    const placing = this.namesBehind(placingTokens(code.tokens), 'kernel');
    const shaping = this.namesBehind(shapingTokens(code.tokens), 'kernel');
    const onHost = given.launcher && given.program.reach([given.launcher]).names;
    const blockSizes = launch ? terms.sizesOf(launch.block.tokens, 'annotation') : [];
    const threads = blockSizes.reduce((product, size) => product * size, 1);

    const constants = [...(launch ? code : this.reached).constants.values()]
      .filter((each) => given.program.isOverridable(each, given.part.file))
      .map((each) => each.name);
    const variables = [...definitions.keys()].filter((name) => isVariable(name) && !name.startsWith(DEFINE));
    // An inferred launch has a variable for each constant that it uses. A reserved name gets a number.
    const twins = new Map(
      constants.flatMap((each) => {
        const isTwin = (own: string): boolean =>
          definitions.has(own) && terms.literalOf(own) === terms.literalOf(DEFINE + each);
        return [each, `${each}_2`]
          .filter(isTwin)
          .slice(0, 1)
          .map((own) => [DEFINE + each, own] as const);
      }),
    );
    for (const own of twins.values()) this.tied.add(own);
    for (const name of new Set([...variables, ...constants.map((each) => DEFINE + each)])) {
      const bare = name.replace(DEFINE, '');
      const value = terms.literalOf(name);
      const twin = twins.get(name);
      if (value === undefined || this.tied.has(name)) continue;
      const isIn = (names: ReadonlySet<string>): boolean => names.has(name) || names.has(twin ?? name);
      const role = roleOf(this.parameterFor(name) ?? bare) ?? roleOf(bare);
      const isCompiled = name !== bare || isIn(inTemplate);
      const isTuning =
        role === 'tuning'
          ? isCompiled || isIn(inArguments) || (isIn(inShape) && !isIn(inBlock) && code.names.has('gridDim'))
          : role === undefined &&
            isCompiled &&
            !isIn(inArguments) &&
            (isIn(inShape) || isIn(shaping) || (isIn(inTemplate) && value > 1));
      const isShare =
        isCompiled && isIn(placing) && isIn(inShape) && !isIn(inArguments) && mayBeShare(bare, value);
      if (!(isTuning || isShare) || isIn(problem) || (value === 0 && !isPadding(bare))) continue;

      const mayBeBlock = inBlock.size === 0 || /thread/i.test(bare);
      const isLikeBlock = mayBeBlock && value > 1 && [...blockSizes, threads].includes(value);
      const needsLaunch = isIn(placing) || (onHost && name !== bare ? onHost.has(bare) : isLikeBlock);
      if (launch && needsLaunch && !isIn(inShape) && !(onHost && twin !== undefined)) continue;
      const isWholeBlock = isIn(inBlock) && value === threads && value >= WARP_THREADS;
      const others = isWholeBlock
        ? halvesAndDoubles(value, WARP_THREADS, MAX_BLOCK_THREADS)
        : valuesNear(this.parameterFor(name) ?? bare, value);
      if (this.add(name, value, others) && twin !== undefined) this.followers.set(twin, name);
    }
  }

  /** The name of the template parameter that a variable is passed as. */
  private parameterFor(name: string): string | undefined {
    const at = this.launch?.templateArguments?.findIndex(({ tokens }) => spell(tokens) === name) ?? -1;
    return this.given.kernel.templateParameters[at]?.name;
  }

  /** Proposes the variables of the block, for a kernel that reads its block's size. */
  private proposeBlock(): void {
    const { launch, terms, code } = this;
    const { definitions } = this.given.case;
    if (!launch || !['blockDim', 'this_thread_block', 'this_grid'].some((name) => code.names.has(name)))
      return;
    const sizes = terms.sizesOf(launch.block.tokens, 'annotation');
    const threads = sizes.reduce((product, size) => product * size, 1);
    const problem = this.problemNames();
    const inGrid = this.namesOf([launch.grid]);
    const loops = code.names.has('gridDim') || code.names.has('this_grid');
    const isGridFree = loops || !placingTokens(code.tokens).some(({ text }) => text === 'blockDim');
    for (const name of this.namesOf([launch.block])) {
      const own = definitions.get(name)?.value.tokens;
      const value = terms.literalOf(name);
      const isShape =
        own?.[0]?.text === 'dim3' && namesIn(own).length === 1 && spell(launch.block.tokens) === name;
      if (
        this.axes.has(name) ||
        this.tied.has(name) ||
        problem.has(name) ||
        (value === undefined && !isShape)
      )
        continue;
      if (roleOf(name) === 'problem' || (!own && code.names.has(name.slice(DEFINE.length)))) continue;
      const isFollowed = inGrid.has(name) || isGridFree;
      const grid = isFollowed ? undefined : this.gridFollowing(name, sizes);
      if (!isFollowed && grid === undefined) continue;
      const [x = 1, y = 1, z = 1] = sizes;
      const isAdded =
        value !== undefined
          ? this.add(
              name,
              value,
              value === threads
                ? halvesAndDoubles(value, WARP_THREADS, MAX_BLOCK_THREADS)
                : valuesNear(name, value),
            )
          : z === 1 &&
            y > 1 &&
            this.add(
              name,
              `dim3(${x}, ${y})`,
              BLOCK_SHAPES.map((shape) => `dim3(${shape})`),
            );
      if (isAdded && grid !== undefined) this.followers.set(spell(launch.grid.tokens), grid);
    }
  }

  /** For a grid that is a variable of its own, as a capture's is: a value that keeps its threads. */
  private gridFollowing(block: string, blockSizes: readonly number[]): string | undefined {
    const { launch, terms } = this;
    const name = spell(launch?.grid.tokens ?? []);
    if (!launch || spell(launch.block.tokens) !== block || this.namesOf([launch.grid]).size !== 1)
      return undefined;
    if (!this.given.case.definitions.has(name)) return undefined;
    const sizes = terms.sizesOf(launch.grid.tokens, 'annotation').map((blocks, i) => {
      const size = blockSizes[i];
      if (size === undefined) return String(blocks);
      return `cdiv(${blocks * size}, ${blockSizes.length === 1 ? block : `${block}.${'xyz'.charAt(i)}`})`;
    });
    return sizes.length > 1 ? `dim3(${sizes.join(', ')})` : sizes[0];
  }
}

/** Overrides: the axes, each with its current value first, then what follows them, and then the conditions. */
export const cudaAxesFor = (given: ProposedFor): string[] => new Proposal(given).overrides();
