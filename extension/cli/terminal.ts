import { Engine } from '../engine';
import { printAside } from './output';

/** Calls `use` with a new engine, and with a signal that SIGINT and SIGTERM abort. */
export async function withEngine<Value>(
  use: (engine: Engine, signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const engine = new Engine({ distFolder: __dirname, environment: process.env, log: printAside });
  const interrupted = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => interrupted.abort());
  try {
    return await use(engine, interrupted.signal);
  } finally {
    await engine.dispose();
  }
}
