// Starts a process on this machine, never through a shell.
import { spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import type { Readable, Writable } from 'node:stream';
import type { Command, Ending } from '../../core/protocol/agent';
import { Failure } from '../../core/result/failure';
import type { Environment } from './environment';
import { startReaper } from './reaper';

/** A process, here or on a cluster's node. */
export interface Started {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Resolves once it has ended and its output is read. A failure means that its node was lost. */
  readonly closed: Promise<Ending | Failure>;
  /** Kills it and its whole process group. */
  readonly kill: () => void;
}

/** Starts processes on a cluster's node. */
export interface RemoteMachine {
  readonly node: string | undefined;
  start(command: Command, environment: Environment, fixed?: readonly string[]): Started;
}

/** Says why the process did not start, if it did not. */
export function failureOf(command: string, ending: Ending): Failure | undefined {
  if (ending.error === undefined) return undefined;
  return new Failure(
    'machine',
    `${command} cannot be started (${ending.error}).`,
    'Check that it is executable.',
  );
}

function killQuietly(id: number): void {
  try {
    process.kill(id, 'SIGKILL');
  } catch {
    // The process has ended already.
  }
}

/** Kills every process with `mark` in its environment, since workers may have left the session. */
function endStrays(mark: string): void {
  for (const id of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    try {
      if (readFileSync(`/proc/${id}/environ`, 'utf8').split('\0').includes(mark)) killQuietly(Number(id));
    } catch {
      // It has gone, or is another user's.
    }
  }
}

/** Starts it in a process group of its own, so that its children can be ended with it. */
export function startHere(
  { command, args, folder, endsLeftovers, isReaped, strayMark }: Command,
  environment: Environment,
): Started & { readonly closed: Promise<Ending> } {
  const child = spawn(command, args, { env: environment, cwd: folder, detached: true });
  const { pid, stdin, stdout, stderr } = child;
  const reaper = isReaped && pid !== undefined ? startReaper(pid) : undefined;
  let error: string | undefined;
  child.on('error', ({ message }) => (error = message));
  // A write to a process that has just died fails, and its death is reported below.
  stdin.on('error', () => undefined);
  child.on('exit', () => {
    // Ends whatever a wrapper left running, which would hold the streams open.
    stdin.destroy();
    // Right after the exit, no other process can have taken the group's id.
    if (endsLeftovers && pid !== undefined) killQuietly(-pid);
    if (endsLeftovers || child.signalCode !== null) reaper?.reap();
    else reaper?.dismiss();
    if (strayMark !== undefined) endStrays(strayMark);
  });
  return {
    ...{ stdin, stdout, stderr },
    closed: new Promise<Ending>((resolve) =>
      child.on('close', (code, signal) => resolve({ code, signal, error })),
    ),
    kill: () => {
      // Once it has been reaped, its id may be another process's.
      if (pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
      killQuietly(-pid);
      child.kill('SIGKILL');
    },
  };
}
