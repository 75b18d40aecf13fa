// Opens what "Benchmark this" leads to, from a trace.
import * as vscode from 'vscode';
import type { TracedLaunch } from '../core/capture/tracedLaunch';
import { findGeneratedSource, inductorCache } from '../core/trace/operators/benchmark/generatedSource';
import { noBenchmark, type BenchmarkPlan } from '../core/trace/operators/benchmark/plan';
import { readText } from '../engine';
import { SECTION } from './configuration';
import { addressOf, kernelNear, reveal, sourceOf } from './documents';

/** Nothing is run. The file has its own lenses, and is not saved unless the user saves it. */
export async function openBenchmark(plan: BenchmarkPlan): Promise<void> {
  if (plan.kind === 'none') throw noBenchmark(plan.reason);
  if (plan.kind === 'generated') {
    const { path, line } = findGeneratedSource(plan.recordedPath, inductorCache(process.env), readText);
    await reveal(vscode.Uri.file(path), line, 1, vscode.ViewColumn.Beside);
  } else {
    const { uri } = await vscode.workspace.openTextDocument({ language: 'python', content: plan.text });
    await reveal(uri, plan.text.trimEnd().split('\n').length, 1, vscode.ViewColumn.Beside);
  }
}

/** Starts the usual capture of the kernel on a line, which asks for the program. */
export async function captureKernel(
  { document }: vscode.TextEditor,
  line: number,
  traced: TracedLaunch | undefined,
): Promise<void> {
  const source = sourceOf(document);
  const kernel = kernelNear(source, line);
  const cases = kernel ? source.benchmarksOf(kernel).map((benchmark) => addressOf(document, benchmark)) : [];
  await vscode.commands.executeCommand(`${SECTION}.captureOther`, cases, traced);
}
