import * as vscode from 'vscode';
import { SECTION } from './configuration';
import type { Entry, Results } from './results';

/** The walkthrough's steps that are ticked by what a command achieved, since a command may also fail. */
type Step = 'setup' | 'benchmark' | 'tune' | 'traces';

/** The key is cleared again, because VS Code never ticks a step whose key is set before the walkthrough is opened. */
export function tickStep(step: Step): void {
  for (const isDone of [true, false])
    void vscode.commands.executeCommand('setContext', `${SECTION}.done.${step}`, isDone);
}

const seen = new WeakSet<Entry>();

/** Without a GPU, a report from the compiler counts as well as a time. */
export function tickStepsOf(results: Results): void {
  for (const entry of results.all()) {
    const { result, sweep, stage, isRestored } = entry;
    if (isRestored || stage !== undefined || seen.has(entry)) continue;
    if (!result || !['ok', 'not-timed'].includes(result.status)) continue;
    seen.add(entry);
    tickStep('benchmark');
    if (sweep ?? result.profile) tickStep('tune');
    if (result.trace?.path !== undefined) tickStep('traces');
  }
}
