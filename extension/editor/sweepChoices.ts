// Asks what to sweep.
import type { Address } from '../core/protocol/panel';
import { Failure, messageOf } from '../core/result/failure';
import { itemsOf, partsOf } from '../core/sweep/pointValues';
import { asAxis, type Suggestion } from '../core/sweep/suggestions';
import type { Benchmark } from '../engine';
import { addressOf, type OpenBenchmark } from './documents';
import { askForText, pickSeveral } from './prompts';
import type { TypedAxes } from './typedAxes';
import { workspaceKernels } from './workspaceKernels';

/** A benchmark to sweep, with the assignments that were typed for it. */
export type Swept = OpenBenchmark & { readonly typed?: readonly string[] };

const assignmentsIn = (text: string): string[] =>
  text.split(';').flatMap((part) => (part.trim() ? [asAxis(part.trim())] : []));

/** Lets the user change the values. Undefined if they give up. */
async function editAxes(
  title: string,
  text: string,
  benchmarks: readonly Benchmark[],
): Promise<string[] | undefined> {
  const typed = await askForText({
    title,
    value: text,
    valueSelection: [text.length, text.length],
    prompt:
      'Axes as name = values, separated by ";". Values may use pow2(10, 20) and steps(low, high, step).',
    validateInput: (value) => {
      try {
        const names = benchmarks.flatMap(({ source }) =>
          assignmentsIn(value).map((assignment) => source.backend.overriddenName(assignment)),
        );
        const unknown = names.find((name) => !benchmarks.some((benchmark) => benchmark.takesOverride(name)));
        return unknown === undefined ? undefined : `No annotation here assigns ${unknown}.`;
      } catch (error) {
        return messageOf(error).replaceAll('](', '] (');
      }
    },
  });
  return typed === undefined ? undefined : assignmentsIn(typed);
}

const addressesOf = (all: readonly OpenBenchmark[]): Address[] =>
  all.map(({ document, benchmark }) => addressOf(document, benchmark));

async function withAxes(
  all: readonly OpenBenchmark[],
  typed: readonly string[],
  memory: TypedAxes,
): Promise<Swept[]> {
  await memory.remember(addressesOf(all), typed);
  return all.map((each) => ({ ...each, typed, benchmark: each.benchmark.withOverrides(typed) }));
}

/** The axes that were last typed for these kernels, as far as they still have the variables. */
function earlierAxes(all: readonly OpenBenchmark[], memory: TypedAxes): Suggestion[] {
  return memory
    .of(addressesOf(all))
    .map(partsOf)
    .filter(([name]) => all.some(({ benchmark }) => benchmark.takesOverride(name)))
    .map(([name, text]) => {
      const listed = itemsOf(text)?.join(', ') ?? text;
      return { name, values: asAxis(`=${listed}`) === `=${listed}` ? text : listed };
    });
}

const axesText = (axes: readonly Suggestion[]): string =>
  axes.map(({ name, values }) => `${name} = ${values}`).join('; ');

/** A kernel with axes is swept over those. Without any, its variables are offered, the last typed first. */
export async function chooseAxes(opened: OpenBenchmark, memory: TypedAxes): Promise<Swept[] | undefined> {
  const { benchmark } = opened;
  const { case: target, kernel } = benchmark;
  if (benchmark.hasAxes() || !benchmark.abilities().hasLaunch || target.errors.length > 0) return [opened];
  const title = `Sweep ${kernel.name}`;
  const earlier = earlierAxes([opened], memory);
  const others = benchmark.suggestAxes().filter(({ name }) => !earlier.some((axis) => axis.name === name));
  const items = [...earlier, ...others].map((axis) => ({
    label: axis.name,
    description: axis.values,
    picked: earlier.includes(axis),
    axis,
  }));
  if (items.length === 0) {
    throw new Failure(
      'input',
      `The launch of ${kernel.name} has no variable to sweep.`,
      'Write an axis in its annotation, such as block = sweep(128, 256).',
    );
  }
  const picked = await pickSeveral(items, {
    title,
    placeHolder: 'Which variables?',
  });
  if (!picked?.length) return undefined;
  const text = axesText(picked.map(({ axis }) => axis));
  const assignments = await editAxes(title, text, [benchmark]);
  return assignments && withAxes([opened], assignments, memory);
}

/** Suggests axes from the variables that all the kernels have, with the first values written for them. */
function sharedAxesText(benchmarks: readonly Benchmark[]): string {
  const all = benchmarks.map((each) => each.variables());
  const names = [...(all[0]?.keys() ?? [])].filter((name) => all.every((each) => each.has(name)));
  const written = names.flatMap((name) => {
    const texts = all.map((each) => each.get(name) ?? '');
    const axis = texts.find((text) => /^sweep\(.*\)$/.test(text));
    return axis === undefined ? [] : [`${name} = ${axis}`];
  });
  const suggested = benchmarks[0]?.suggestAxes().filter(({ name }) => names.includes(name)) ?? [];
  return (
    written.length > 0 ? written : suggested.slice(0, 1).map(({ name, values }) => `${name} = ${values}`)
  ).join('; ');
}

/** Asks for kernels of the workspace, and for axes that they share. Each also keeps its own axes. */
export async function chooseKernels(memory: TypedAxes): Promise<Swept[] | undefined> {
  const title = 'Sweep Kernels Against Each Other';
  const items = await workspaceKernels();
  const picked = await pickSeveral(items, {
    title,
    matchOnDescription: true,
  });
  if (!picked?.length) return undefined;
  const openBenchmarks = picked.map(({ opened }) => opened);
  const benchmarks = openBenchmarks.map(({ benchmark }) => benchmark);
  const text = axesText(earlierAxes(openBenchmarks, memory)) || sharedAxesText(benchmarks);
  const assignments = await editAxes(title, text, benchmarks);
  return assignments && withAxes(openBenchmarks, assignments, memory);
}
