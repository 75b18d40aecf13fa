// Decides which points solve the same problem. In doubt they do not, since less work would look like a
// speedup.
import { groupBy } from '../aggregation';
import type { Launch, Result } from '../result/result';
import { givenFlops } from '../roofline/limit';
import { kernelKey } from './points';

/** A little scratch memory or work, such as a block's partial sum, does not make another problem. */
const SLACK = 1.05;

/** What a launch is given and asked to do. */
export interface Task {
  readonly kernel: string;
  readonly inputs: string;
  readonly fills: string;
  readonly bufferBytes: number;
  readonly flops: number | undefined;
  readonly declaredBytes: number | undefined;
  readonly geometry: string;
  readonly scalars: string;
}

const sizesOf = ({ grid, block, sharedBytes }: Launch): string[] =>
  [...(grid ?? []), ...(block ?? []), sharedBytes].map(String);

/** The arguments that only repeat a size of the launch, at every point of one kernel. */
function echoesIn(launches: readonly Launch[]): boolean[] {
  const all = launches.map((launch) => ({ args: launch.arguments, sizes: sizesOf(launch) }));
  const [first] = all;
  return (first?.args ?? []).map(
    (_, i) =>
      first?.sizes.some((__, k) => all.every(({ args, sizes }) => args[i]?.value === sizes[k])) ?? false,
  );
}

function taskOf(result: Result, launch: Launch, echoes: readonly boolean[]): Task {
  const { work = {}, bytesFrom } = result.roofline ?? {};
  const buffers = launch.arguments.filter(({ sizeBytes }) => sizeBytes !== undefined);
  const filled = buffers.filter(({ value }) => !/^(?:empty|zeros)\(/.test(value));
  // `float4` and `float` are the same data, and so are `rand(n / 4)` and `rand(n)` of them.
  const inputs = (filled.length > 0 ? filled : buffers).map(
    ({ type, sizeBytes = 0 }) => `${type.replace(/[1-4]\*$/, '*')} ${sizeBytes}`,
  );
  // Without buffers, the arguments are all that tells how much there is to do.
  const scalars = launch.arguments.filter(
    ({ sizeBytes }, i) => sizeBytes === undefined && !(echoes[i] && buffers.length > 0),
  );
  return {
    kernel: `${result.file} ${result.line}`,
    inputs: inputs.sort().join(),
    fills: filled.map(({ value }) => value.replace(/\(\d+/, '(')).join(),
    bufferBytes: buffers.reduce((sum, { sizeBytes = 0 }) => sum + sizeBytes, 0),
    flops: givenFlops(result.roofline),
    declaredBytes: bytesFrom === 'declared' ? work.bytes : undefined,
    geometry: sizesOf(launch).join(),
    scalars: scalars.map(({ value }) => value).join(),
  };
}

/** The task of each result that was compiled. */
export function tasksOf(results: readonly Result[]): Map<Result, Task> {
  const tasks = new Map<Result, Task>();
  for (const own of groupBy(results, kernelKey).values()) {
    const echoes = echoesIn(own.flatMap(({ launch }) => launch ?? []));
    for (const result of own) if (result.launch) tasks.set(result, taskOf(result, result.launch, echoes));
  }
  return tasks;
}

function areClose(amounts: readonly (number | undefined)[]): boolean {
  const known = amounts.filter((amount) => amount !== undefined);
  return known.length === 0 || Math.max(...known) <= SLACK * Math.min(...known);
}

const agreeOn = (tasks: readonly Task[], part: keyof Task): boolean =>
  tasks.every((task) => task[part] === tasks[0]?.[part]);

export function isOneProblem(tasks: readonly Task[]): boolean {
  const kernels = [...groupBy(tasks, ({ kernel }) => kernel).values()];
  const hasSameInputs =
    agreeOn(tasks, 'inputs') &&
    (kernels.length <= 1 || tasks[0]?.inputs !== '') &&
    kernels.every((own) => agreeOn(own, 'fills') && areClose(own.map(({ declaredBytes }) => declaredBytes)));
  if (!hasSameInputs || !areClose(tasks.map(({ flops }) => flops))) return false;
  // The same operations on the same inputs may take any amount of scratch memory.
  if (tasks.every(({ flops = 0 }) => flops > 0)) return true;

  const hasBytes = tasks.every(({ declaredBytes }) => declaredBytes !== undefined);
  if (!areClose(tasks.map((task) => (hasBytes ? task.declaredBytes : task.bufferBytes)))) return false;
  // Equal bytes do not imply equal loop counts. An argument counts as tuning only if the launch's shape
  // follows it.
  return kernels
    .flatMap((own) => (hasBytes ? [...groupBy(own, ({ geometry }) => geometry).values()] : [own]))
    .every((alike) => agreeOn(alike, 'scalars'));
}
