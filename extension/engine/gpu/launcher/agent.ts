// The entry of a job. On a cluster's node it starts the engine's processes, so that they all share one
// place in the queue and one GPU. Its argument is a folder that the engine has just made.
import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { toAgentSchema, type FromAgent, type ToAgent } from '../../../core/protocol/agent';
import { messageOf } from '../../../core/result/failure';
import { startHere, type Started } from '../../system/starting';
import { withChanges } from './environment';
import { Wire } from './wire';

const LEAVING_MS = 2000;
/** A scheduler signals every process of a job, and this process may get its signal last. */
const SIGNAL_LAG_MS = 250;
const ENDING_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'];

const running = new Map<number, Started>();
let isLeaving = false;
const wire = new Wire<ToAgent, FromAgent>(process.stdin, process.stdout, toAgentSchema, {
  onMessage: receive,
  onClose: () => void leave(),
});

function receive(message: ToAgent): void {
  if (isLeaving) return;
  const started = running.get(message.id);
  if (message.kind === 'start') void run(message);
  else if (message.kind === 'input') started?.stdin.write(Buffer.from(message.data, 'base64'));
  else if (message.kind === 'kill') started?.kill();
  else started?.stdin.destroy();
}

function send(message: FromAgent): void {
  if (!isLeaving) wire.send(message);
}

async function run({ id, changes, ...command }: Extract<ToAgent, { kind: 'start' }>): Promise<void> {
  try {
    const started = startHere(command, withChanges(process.env, changes));
    running.set(id, started);
    for (const kind of ['stdout', 'stderr'] as const)
      started[kind].on('data', (bytes: Buffer) => send({ kind, id, data: bytes.toString('base64') }));
    const ending = await started.closed;
    running.delete(id);
    if (ending.signal !== null && ENDING_SIGNALS.includes(ending.signal)) await sleep(SIGNAL_LAG_MS);
    send({ kind: 'closed', id, ...ending });
  } catch (error) {
    send({ kind: 'closed', id, code: null, signal: null, error: messageOf(error) });
  }
}

async function leave(): Promise<void> {
  isLeaving = true;
  const all = [...running.values()];
  for (const started of all) {
    started.kill();
    started.stdin.destroy();
  }
  await Promise.race([Promise.all(all.map(({ closed }) => closed)), sleep(LEAVING_MS)]);
  process.exit(0);
}

// This variable was set only for the agent, and its children must not inherit it.
delete process.env.ELECTRON_RUN_AS_NODE;
for (const signal of ENDING_SIGNALS)
  process.on(signal, () => {
    send({ kind: 'leaving' });
    void leave();
  });
process.stdout.on('error', () => void leave());
send({ kind: 'hello', node: hostname(), sharesFiles: existsSync(process.argv[2] ?? '') });
