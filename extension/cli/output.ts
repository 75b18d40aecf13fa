// Writes to the standard streams, which may be closed pipes or files on a full disk.
import { fstatSync, writeFileSync } from 'node:fs';
import { reasonOf, type ProgressCode } from '../engine';
import { printable } from './printing';

const STANDARD_OUTPUT = 1;

/** Why standard output is incomplete. A reader such as `head` may stop early, which loses nothing. */
let loss: string | undefined;

function noteLoss(error: unknown): void {
  if ((error as NodeJS.ErrnoException).code !== 'EPIPE') loss ??= reasonOf(error);
}

process.stdout.on('error', noteLoss);
process.stderr.on('error', () => undefined);

/** It resolves once the text is written, so that a slow reader does not make the rest pile up. */
export function printInTurn(text: string): Promise<void> {
  if (!fstatSync(STANDARD_OUTPUT).isFile())
    return new Promise((done) =>
      process.stdout.write(printable(text), (error) => {
        if (error) noteLoss(error);
        done();
      }),
    );
  try {
    // This avoids Node's stream, which treats a write that the disk cut short as complete.
    writeFileSync(STANDARD_OUTPUT, printable(text));
  } catch (error) {
    noteLoss(error);
  }
  return Promise.resolve();
}

let printing = Promise.resolve();

export function print(text: string): void {
  printing = printInTurn(text);
}

export function printAside(text: string): void {
  process.stderr.write(printable(text));
}

/** Waits for all that was printed. Gives the reason if some of it was lost. */
export async function lostOutput(): Promise<string | undefined> {
  await printing;
  return loss;
}

/** Overwrites one line of a terminal. Any other standard error is told only of waits for a GPU. */
export function showProgress(text: string, code?: ProgressCode): void {
  if (process.stderr.isTTY)
    process.stderr.write(`\r\x1b[K${printable(text).slice(0, process.stderr.columns - 1)}`);
  else if (code === 'waiting') printAside(`${text}\n`);
}
