import * as vscode from 'vscode';
import { traceRequestSchema, type TraceMessage, type TraceQuery } from '../core/protocol/trace';
import { problemOf } from '../core/result/failure';
import { functionName } from '../core/trace/kernelNames';
import { OpenTrace, type TraceOrigin } from '../engine';
import { reveal } from './documents';
import { findKernelSources, type KernelPlaces } from './kernelSources';

/** Connects a page to a trace, and to the workspace for its kernels' sources. */
export class TraceLink implements vscode.Disposable {
  private readonly trace: OpenTrace;
  private readonly listener: vscode.Disposable;
  private sources: Promise<KernelPlaces> | undefined;
  private isDisposed = false;

  constructor(
    private readonly webview: vscode.Webview,
    dist: vscode.Uri,
    readonly path: string,
  ) {
    const origin = (): TraceOrigin => ({ path, isTrusted: vscode.workspace.isTrusted });
    this.trace = new OpenTrace(dist.fsPath, origin, (message) => this.post(message));
    this.listener = webview.onDidReceiveMessage((message: unknown) => {
      const request = traceRequestSchema.safeParse(message).data;
      if (request) this.route(request.id, request.query);
    });
  }

  private post(message: TraceMessage): void {
    if (!this.isDisposed) void this.webview.postMessage(message);
  }

  private route(id: number, query: TraceQuery): void {
    if (query.kind === 'cancel' || query.kind === 'showIncomplete') {
      if (query.kind === 'cancel') this.trace.close();
      else this.trace.showIncomplete();
      return this.post({ kind: 'trace-answer', id, answer: null });
    }
    if (query.kind !== 'locate' && query.kind !== 'reveal') return this.trace.ask(id, query);
    this.answerFromSources(query).then(
      (answer) => this.post({ kind: 'trace-answer', id, answer }),
      (error: unknown) => this.post({ kind: 'trace-answer', id, problem: problemOf(error) }),
    );
  }

  private async answerFromSources(
    query: Extract<TraceQuery, { kind: 'locate' | 'reveal' }>,
  ): Promise<unknown> {
    const sources = await (this.sources ??= findKernelSources());
    if (query.kind === 'locate') return query.names.map((name) => sources.has(functionName(name)));
    const items = (sources.get(functionName(query.name)) ?? []).map((place) => ({
      label: `${vscode.workspace.asRelativePath(place.uri)}:${place.line}`,
      ...place,
    }));
    const picked =
      items.length > 1
        ? await vscode.window.showQuickPick(items, { title: 'Several kernels have this name' })
        : items[0];
    if (picked) await reveal(picked.uri, picked.line, 1, vscode.ViewColumn.Beside);
    return null;
  }

  dispose(): void {
    this.isDisposed = true;
    this.listener.dispose();
    this.trace.close();
  }
}
