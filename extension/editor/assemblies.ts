import * as vscode from 'vscode';
import type { Form, Listing } from '../core/assembly/listing';
import type { Code } from '../core/history/record';
import type { Address, View } from '../core/protocol/panel';
import { Failure } from '../core/result/failure';
import type { Result } from '../core/result/result';
import { assemblyOf, type Engine } from '../engine';
import { settingsFor, settingsToRun } from './configuration';
import { findBenchmark, folderOf, ownerAt } from './documents';
import { whenText } from './keptRuns';
import { ListingLinks, type Linked } from './listingLinks';
import { isCurrent, type Results } from './results';
import { atPoint } from './sweepPoints';

const SCHEME = 'kernel-lens-assembly';

interface Compiled {
  readonly result: Result;
  readonly code: Code;
}

/** Shows a kernel's PTX and SASS as read-only documents. */
export class Assemblies implements vscode.Disposable {
  private readonly shown = new Map<string, Linked>();
  private count = 0;
  private readonly subscriptions: vscode.Disposable;

  constructor(
    private readonly engine: Engine,
    private readonly results: Results,
  ) {
    this.subscriptions = vscode.Disposable.from(
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
        provideTextDocumentContent: (uri) =>
          this.shown.get(uri.toString())?.listing.lines.join('\n') ??
          '// This listing is gone. Open it again.',
      }),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => this.shown.delete(uri.toString())),
      new ListingLinks(SCHEME, this.shown),
    );
  }

  /** Shows the kernel as it is now. It compiles the kernel, unless the last run was of the same code and values. */
  async showCurrent(address: Address, form: Form, point?: View['point']): Promise<void> {
    const { document, benchmark } = await findBenchmark(address);
    const { result, code, fingerprint } = (point ? undefined : this.results.get(address)) ?? {};
    // Adding a comment does not change the fingerprint, and the links adjust to the moved lines.
    if (result && code?.ptx !== undefined && isCurrent({ result, fingerprint }, document, benchmark.kernel))
      return this.show(address, form, { result, code });
    let compiled: Code = { sources: {} };
    const request = {
      benchmark: point ? atPoint(benchmark, point) : benchmark,
      settings: await settingsToRun(document.uri, benchmark.source.backend.needsInterpreter),
      folder: folderOf(document.uri),
      inspectOnly: true,
      onCode: (given: Code) => (compiled = given),
    };
    const progress = {
      location: vscode.ProgressLocation.Window,
      title: `Compiling ${benchmark.kernel.name}`,
    };
    const inspected = await vscode.window.withProgress(progress, () => this.engine.run(request));
    const { problem } = inspected;
    if (problem && compiled.ptx === undefined) throw Failure.of(problem);
    await this.show(address, form, { result: inspected, code: compiled });
  }

  /** Shows a result's code. With `fromId`, it shows a diff from that run of the history. */
  async showOf(address: Address, form: Form, result: Result, fromId: string | undefined): Promise<void> {
    const latest = this.results.get(address);
    const newer =
      latest?.code && latest.result?.createdAt === result.createdAt
        ? { result, code: latest.code }
        : await this.kept(address, result.history?.id);
    if (fromId === undefined) return this.show(address, form, newer);
    const older = await this.kept(address, fromId);
    await vscode.commands.executeCommand(
      'vscode.diff',
      await this.uriOf(address, form, older),
      await this.uriOf(address, form, newer),
      `${result.kernel}.${form} (${whenText(older.result)} ↔ ${whenText(result)})`,
      { viewColumn: vscode.ViewColumn.One },
    );
  }

  private async kept(address: Address, id: string | undefined): Promise<Compiled> {
    if (id === undefined) throw new Failure('input', 'That run was not kept.', 'Benchmark the kernel again.');
    const { history } = this.engine;
    const { result } = await history.read(ownerAt(address), id);
    return { result, code: await history.readCode(ownerAt(address), id) };
  }

  private async uriOf(address: Address, form: Form, { result, code }: Compiled): Promise<vscode.Uri> {
    const listing: Listing = await assemblyOf(code, form, {
      settings: settingsFor(vscode.Uri.parse(address.uri)),
      folder: folderOf(vscode.Uri.parse(address.uri)),
      environment: process.env,
      python: result.environment.python?.executable,
    });
    const path = `/${result.kernel}.${result.environment.compiler?.arch ?? ''}.${form}`;
    const uri = vscode.Uri.from({ scheme: SCHEME, path, query: `${Date.now()}-${this.count++}` });
    this.shown.set(uri.toString(), { listing, sources: code.sources });
    return uri;
  }

  /** Opens the listing beside its source, so that both ends of a link are in view. */
  private async show(address: Address, form: Form, compiled: Compiled): Promise<void> {
    const source = vscode.window.visibleTextEditors.find(
      ({ document }) => document.uri.toString() === address.uri,
    );
    const viewColumn =
      source?.viewColumn === vscode.ViewColumn.Two ? vscode.ViewColumn.One : vscode.ViewColumn.Two;
    await vscode.window.showTextDocument(await this.uriOf(address, form, compiled), { viewColumn });
  }

  dispose(): void {
    this.subscriptions.dispose();
  }
}
