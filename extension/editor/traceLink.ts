import * as vscode from 'vscode';
import type { TracedLaunch } from '../core/capture/tracedLaunch';
import { traceRequestSchema, type TraceMessage, type TraceQuery } from '../core/protocol/trace';
import { problemOf, type Problem } from '../core/result/failure';
import { functionName } from '../core/trace/kernelNames';
import type { BenchmarkPlan } from '../core/trace/operators/benchmark/plan';
import { OpenTrace, type TraceOrigin } from '../engine';
import { captureKernel, openBenchmark } from './benchmarkThis';
import { reveal, withoutLinks } from './documents';
import { findKernelSources, type KernelPlaces } from './kernelSources';

function showProblem({ cause, remedy }: Problem): void {
  void vscode.window.showErrorMessage(withoutLinks(`${cause} ${remedy}`));
}

/** Connects a page to a trace, and to the workspace for its kernels' sources. */
export class TraceLink implements vscode.Disposable {
  private readonly trace: OpenTrace;
  private readonly listener: vscode.Disposable;
  private sources: Promise<KernelPlaces> | undefined;
  /** What the editor does with the thread's answers that are not meant for the page. */
  private readonly actions = new Map<number, (answer: unknown) => Promise<unknown>>();
  private isDisposed = false;

  constructor(
    private readonly webview: vscode.Webview,
    dist: vscode.Uri,
    readonly path: string,
  ) {
    const origin = (): TraceOrigin => ({ path, isTrusted: vscode.workspace.isTrusted });
    this.trace = new OpenTrace(dist.fsPath, origin, (message) => this.receive(message));
    this.listener = webview.onDidReceiveMessage((message: unknown) => {
      const request = traceRequestSchema.safeParse(message).data;
      if (request) this.route(request.id, request.query);
    });
  }

  private post(message: TraceMessage): void {
    if (!this.isDisposed) void this.webview.postMessage(message);
  }

  private receive(message: TraceMessage): void {
    const action = message.kind === 'trace-answer' && this.actions.get(message.id);
    if (!action) return this.post(message);
    const { id, answer, problem } = message;
    this.actions.delete(id);
    this.post({ kind: 'trace-answer', id, answer: null });
    if (problem) showProblem(problem);
    else action(answer).catch((error: unknown) => showProblem(problemOf(error)));
  }

  private route(id: number, query: TraceQuery): void {
    if (query.kind === 'cancel' || query.kind === 'showIncomplete') {
      if (query.kind === 'cancel') this.trace.close();
      else this.trace.showIncomplete();
      return this.post({ kind: 'trace-answer', id, answer: null });
    }
    if (query.kind === 'benchmark') this.actions.set(id, (plan) => openBenchmark(plan as BenchmarkPlan));
    if (query.kind === 'capture')
      this.actions.set(id, (traced) => this.answerFromSources(query, traced as TracedLaunch | undefined));
    if (query.kind !== 'locate' && query.kind !== 'reveal') return this.trace.ask(id, query);
    this.answerFromSources(query).then(
      (answer) => this.post({ kind: 'trace-answer', id, answer }),
      (error: unknown) => this.post({ kind: 'trace-answer', id, problem: problemOf(error) }),
    );
  }

  private async answerFromSources(
    query: Extract<TraceQuery, { kind: 'locate' | 'reveal' | 'capture' }>,
    traced?: TracedLaunch,
  ): Promise<unknown> {
    const sources = await (this.sources ??= findKernelSources());
    if (query.kind === 'locate') return query.names.map((name) => sources.has(functionName(name)));
    const items = (sources.get(functionName(query.name)) ?? []).map((place) => ({
      label: `${vscode.workspace.asRelativePath(place.uri)}:${place.line}`,
      ...place,
    }));
    const picked =
      items.length > 1
        ? await vscode.window.showQuickPick(items, {
            title: 'Several kernels have this name',
            ignoreFocusOut: true,
          })
        : items[0];
    if (!picked) return null;
    const editor = await reveal(picked.uri, picked.line, 1, vscode.ViewColumn.Beside);
    if (query.kind === 'capture') await captureKernel(editor, picked.line, traced);
    return null;
  }

  dispose(): void {
    this.isDisposed = true;
    this.listener.dispose();
    this.trace.close();
  }
}
