import { Engine } from '../engine';
import { printAside } from './output';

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
