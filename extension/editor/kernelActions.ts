// The menu of what can be done with a kernel.
import * as vscode from 'vscode';
import type { Address } from '../core/protocol/panel';
import { SECTION } from './configuration';
import { findBenchmark, titleOf } from './documents';

type Item = vscode.QuickPickItem & { command?: string };

const action = (command: string, icon: string, label: string, description = ''): Item => ({
  command,
  label: `$(${icon}) ${label}`,
  description,
});

const group = (label: string, items: readonly Item[]): Item[] =>
  items.length > 0 ? [{ label, kind: vscode.QuickPickItemKind.Separator }, ...items] : [];

/** It leaves out the actions that do not apply to the kernel. */
export async function showActions(address: Address, isWatched: boolean): Promise<void> {
  const { benchmark } = await findBenchmark(address);
  const { isSweepOnly, hasLaunch, capturesFrom, takesCapture } = benchmark.abilities();
  const sweep = action('sweep', 'graph-line', 'Sweep', 'time it at several sizes or block shapes');
  const all = [
    ...group('measure', [
      action('profile', 'flame', 'Profile', 'find out why it is slow'),
      action('compare', 'git-compare', 'Compare With…', 'an earlier run, a revision or another kernel'),
      isWatched
        ? action('toggleOnSave', 'eye-closed', 'Stop Benchmarking on Save')
        : action('toggleOnSave', 'eye', 'Benchmark on Save', 'see whether each edit helped'),
      action('check', 'shield', 'Run Another Check…', 'racecheck, initcheck or synccheck'),
      sweep,
      action('tune', 'settings', 'Tune', 'search for its fastest configuration'),
      action('trace', 'pulse', 'Trace', 'record its launches'),
    ]),
    ...group('launch', [
      ...(hasLaunch ? [] : [action('editLaunch', 'edit', 'Edit Launch', 'write its launch above it')]),
      ...(takesCapture && capturesFrom
        ? [
            action('capture', 'record', 'Capture', 'take its launch from a program'),
            action('captureOther', 'record', 'Capture Another Program or Launch…'),
          ]
        : []),
    ]),
    ...group('inspect', [
      action('showHistory', 'history', 'Show History'),
      action('showPtx', 'file-code', 'Show PTX'),
      action('showSass', 'file-binary', 'Show SASS'),
    ]),
  ];
  const picked = await vscode.window.showQuickPick(isSweepOnly ? [sweep] : all, {
    title: titleOf(address),
    matchOnDescription: true,
  });
  if (picked?.command) await vscode.commands.executeCommand(`${SECTION}.${picked.command}`, address);
}
