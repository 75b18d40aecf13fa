// Asks what to sweep.
import * as vscode from 'vscode';
import { Failure, messageOf } from '../core/result/failure';
import { asAxis } from '../core/sweep/suggestions';
import type { Benchmark } from '../engine';
import type { OpenBenchmark } from './documents';
import { workspaceKernels } from './workspaceKernels';

const assignmentsIn = (text: string): string[] =>
  text.split(';').flatMap((part) => (part.trim() ? [asAxis(part.trim())] : []));

/** Lets the user change the values. Undefined if they give up. */
async function editAxes(
  title: string,
  text: string,
  benchmarks: readonly Benchmark[],
): Promise<string[] | undefined> {
  const typed = await vscode.window.showInputBox({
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

const withAxes = (all: readonly OpenBenchmark[], assignments: readonly string[]): OpenBenchmark[] =>
  all.map((each) => ({ ...each, benchmark: each.benchmark.withOverrides(assignments) }));

/** A kernel with axes is swept over those. Without any, its variables are offered. */
export async function chooseAxes(opened: OpenBenchmark): Promise<OpenBenchmark[] | undefined> {
  const { benchmark } = opened;
  const { case: target, kernel } = benchmark;
  if (benchmark.hasAxes() || !benchmark.abilities().hasLaunch || target.errors.length > 0) return [opened];
  const title = `Sweep ${kernel.name}`;
  const items = benchmark.suggestAxes().map(({ name, values }) => ({ label: name, description: values }));
  if (items.length === 0) {
    throw new Failure(
      'input',
      `The launch of ${kernel.name} has no variable to sweep.`,
      'Write an axis in its annotation, such as block = sweep(128, 256).',
    );
  }
  const picked = await vscode.window.showQuickPick(items, {
    title,
    placeHolder: 'Which variables?',
    canPickMany: true,
  });
  if (!picked?.length) return undefined;
  const text = picked.map(({ label, description }) => `${label} = ${description}`).join('; ');
  const assignments = await editAxes(title, text, [benchmark]);
  return assignments && withAxes([opened], assignments);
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
export async function chooseKernels(): Promise<OpenBenchmark[] | undefined> {
  const title = 'Sweep Kernels Against Each Other';
  const items = await workspaceKernels();
  const picked = await vscode.window.showQuickPick(items, {
    title,
    canPickMany: true,
    matchOnDescription: true,
  });
  if (!picked?.length) return undefined;
  const openBenchmarks = picked.map(({ opened }) => opened);
  const benchmarks = openBenchmarks.map(({ benchmark }) => benchmark);
  const assignments = await editAxes(title, sharedAxesText(benchmarks), benchmarks);
  return assignments && withAxes(openBenchmarks, assignments);
}
