// The Kernels view: the workspace's files, and under each its kernels with their last results.
import { basename, dirname } from 'node:path';
import * as vscode from 'vscode';
import type { Address } from '../core/protocol/panel';
import { plural } from '../core/result/format';
import { lensText } from '../core/result/lensText';
import { wordResult, type Wording } from '../core/result/wording';
import { benchmarksIn, type KernelOutline } from '../engine';
import { addressOf, keyOf, plainLabel, titleOf } from './documents';
import type { KernelFile, KernelFiles } from './kernelFiles';
import { fingerprinterFor, usesChangedFile, type Entry, type Results } from './results';

const KERNELS_VIEW = 'kernelLens.kernels';
/** With more files than this, they start folded. */
const MAX_UNFOLDED_FILES = 10;

interface FileRow extends KernelFile {
  readonly isUnfolded: boolean;
}

interface KernelRow {
  readonly address: Address;
  readonly entry: Entry | undefined;
  readonly isStale: boolean;
  readonly isSweepOnly: boolean;
}

type Row = FileRow | KernelRow;

type Icon = [name: string, colour?: string];

const TONE_ICONS: Record<Wording['tone'], Icon> = {
  good: ['pass', 'testing.iconPassed'],
  doubtful: ['warning', 'list.warningForeground'],
  bad: ['error', 'testing.iconFailed'],
  neutral: ['circle-filled'],
};

/** A kernel that has become slower gets no green tick, although its checks passed. */
const SLOWER_ICON: Icon = ['arrow-circle-down', 'list.warningForeground'];

const iconOf = (name: string, colour?: string): vscode.ThemeIcon =>
  new vscode.ThemeIcon(name, colour === undefined ? undefined : new vscode.ThemeColor(colour));

function stateOf({ entry, isStale }: KernelRow): { text: string; tooltip: string; icon: vscode.ThemeIcon } {
  if (entry?.result) {
    const { headline, tone } = wordResult(entry.result);
    const isSlower = entry.result.baseline?.verdict === 'slower' && (tone === 'good' || tone === 'neutral');
    const icon = isStale ? iconOf('history') : iconOf(...(isSlower ? SLOWER_ICON : TONE_ICONS[tone]));
    return {
      text: lensText(entry.result, isStale),
      tooltip: isStale ? `Stale: ${headline}` : headline,
      icon,
    };
  }
  if (entry?.stage !== undefined)
    return { text: `${entry.stage}…`, tooltip: entry.stage, icon: iconOf('loading~spin') };
  return { text: '', tooltip: 'It has no result yet.', icon: iconOf('circle-outline', 'testing.iconUnset') };
}

function kernelItem(row: KernelRow): vscode.TreeItem {
  const { address, isSweepOnly } = row;
  const { text, tooltip, icon } = stateOf(row);
  return Object.assign(new vscode.TreeItem(plainLabel(titleOf(address))), {
    id: keyOf(address),
    description: text,
    tooltip,
    iconPath: icon,
    contextValue: isSweepOnly ? 'sweepOnly' : 'kernel',
    accessibilityInformation: { label: [titleOf(address), text].filter(Boolean).join(': ') },
    command: { title: 'Show', command: 'kernelLens.showKernel', arguments: [address] },
  });
}

function fileItem({ uri, source, isUnfolded }: FileRow): vscode.TreeItem {
  const { Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
  const path = vscode.workspace.asRelativePath(uri);
  return Object.assign(new vscode.TreeItem(basename(uri.path), isUnfolded ? Expanded : Collapsed), {
    id: uri.toString(),
    description: dirname(path) === '.' ? '' : dirname(path),
    tooltip: `${path}: ${plural(source.kernels.length, 'kernel')}`,
    resourceUri: uri,
    iconPath: vscode.ThemeIcon.File,
    contextValue: 'file',
  });
}

/** The file that a command was given by a file's row. Undefined for a kernel's row. */
export function fileOfRow(row: unknown): vscode.Uri | undefined {
  return row instanceof Object && 'uri' in row && row.uri instanceof vscode.Uri ? row.uri : undefined;
}

/** It reads nothing until it is first shown. */
export class KernelsView implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly tree: vscode.TreeView<Row>;
  /** The view's title has a Cancel button while this holds. */
  private isRunning = false;

  constructor(
    private readonly files: KernelFiles,
    private readonly results: Results,
  ) {
    this.tree = vscode.window.createTreeView(KERNELS_VIEW, { treeDataProvider: this, showCollapseAll: true });
  }

  refresh(): void {
    const isRunning = this.results.all().some(({ stage }) => stage !== undefined);
    if (isRunning !== this.isRunning)
      void vscode.commands.executeCommand('setContext', 'kernelLens.isRunning', (this.isRunning = isRunning));
    this.changed.fire();
  }

  async getChildren(row?: Row): Promise<Row[]> {
    if (row) return 'source' in row ? this.kernelsOf(row) : [];
    const files = await this.files.list();
    this.tree.message = this.files.isCutShort ? 'The workspace has too many files to search them all.' : '';
    return files.map((file) => ({ ...file, isUnfolded: files.length <= MAX_UNFOLDED_FILES }));
  }

  getTreeItem(row: Row): vscode.TreeItem {
    return 'source' in row ? fileItem(row) : kernelItem(row);
  }

  dispose(): void {
    this.tree.dispose();
    this.changed.dispose();
  }

  private kernelsOf(file: KernelFile): KernelRow[] {
    let fingerprintOf: ((kernel: KernelOutline) => string) | undefined;
    return benchmarksIn(file.source).map((benchmark) => {
      const address = addressOf(file, benchmark);
      const entry = this.results.get(address);
      const isStale =
        entry !== undefined &&
        (entry.fingerprint !== (fingerprintOf ??= fingerprinterFor(file))(benchmark.kernel) ||
          usesChangedFile(entry.result));
      return { address, entry, isStale, isSweepOnly: benchmark.abilities().isSweepOnly ?? false };
    });
  }
}
