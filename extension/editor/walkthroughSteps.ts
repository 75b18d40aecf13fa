import * as vscode from 'vscode';
import { SECTION } from './configuration';
import type { Results } from './results';

/** The walkthrough's steps that are ticked by what a command achieved, since a command may also fail. */
type Step = 'setup' | 'benchmark' | 'tune' | 'traces';

const ticked = new Set<Step>();

export function tickStep(step: Step): void {
  if (ticked.has(step)) return;
  ticked.add(step);
  void vscode.commands.executeCommand('setContext', `${SECTION}.done.${step}`, true);
}

/** Without a GPU, a report from the compiler counts as well as a time. */
export function tickStepsOf(results: Results): void {
  for (const { result, sweep, isRestored } of results.all()) {
    if (isRestored || !result || !['ok', 'not-timed'].includes(result.status)) continue;
    tickStep('benchmark');
    if (sweep ?? result.profile) tickStep('tune');
    if (result.trace?.path !== undefined) tickStep('traces');
  }
}
