import { Engine, type ProgressCode } from '../engine';
import { printAside } from './output';
import { printable } from './printing';

/** Overwrites one line of a terminal. Any other standard error is told only of waits for a GPU. */
export function showProgress(text: string, code?: ProgressCode): void {
  if (process.stderr.isTTY)
    process.stderr.write(`\r\x1b[K${printable(text).slice(0, process.stderr.columns - 1)}`);
  else if (code === 'waiting') printAside(`${text}\n`);
}

/** An engine for one command, and the signal that an interrupt raises. */
export async function withEngine<Value>(
  use: (engine: Engine, signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const engine = new Engine({
    distFolder: __dirname,
    environment: process.env,
    log: printAside,
  });
  const interrupted = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.once(signal, () => {
      interrupted.abort();
    });
  }
  try {
    return await use(engine, interrupted.signal);
  } finally {
    await engine.dispose();
  }
}
