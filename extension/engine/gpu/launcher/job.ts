// A job that the user's launcher has asked a cluster for. The agent runs processes inside it.
import { spawn, type ChildProcess } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { PassThrough, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import {
  fromAgentSchema,
  type Command,
  type Ending,
  type FromAgent,
  type ToAgent,
} from '../../../core/protocol/agent';
import { cancelled, Failure } from '../../../core/result/failure';
import type { OnProgress } from '../../system/conditions';
import type { Environment } from '../../system/environment';
import type { Platform } from '../../system/platform';
import type { RemoteMachine, Started } from '../../system/starting';
import { changesBetween } from './environment';
import { Wire } from './wire';

/** A wait for a job is reported only after this long. */
const QUEUED_MS = 500;
/** The time for the launcher's last output. A process that it left running may never close the streams. */
const DRAIN_MS = 500;
const KILL_MS = 20_000;
const MAX_QUOTED_CHARACTERS = 300;

/** The job has ended, so the process that was running in it is not to blame. */
export class JobEnded extends Failure {
  constructor(cause: string, remedy: string) {
    super('machine', cause, remedy);
  }
}

interface Remote {
  readonly stdout: PassThrough;
  readonly stderr: PassThrough;
  readonly close: (ending: Ending | Failure) => void;
}

export class Job implements RemoteMachine {
  /** Its machine's name, once it has begun. */
  node: string | undefined;
  /** Why it is over. */
  ended: Failure | undefined;
  private readonly name: string;
  private readonly supervisor: ChildProcess;
  private readonly wire: Wire<FromAgent, ToAgent>;
  private readonly exited: Promise<void>;
  private readonly processes = new Map<number, Remote>();
  private readonly listeners = new Set<() => void>();
  private nextId = 0;
  private lastLine = '';

  /** `probe` is a new path in the cache, which the other machine must be able to see. */
  constructor(
    private readonly platform: Platform,
    words: readonly string[],
    private readonly probe: string,
  ) {
    const { distFolder, environment } = platform;
    this.name = basename(words[0] ?? '');
    try {
      mkdirSync(probe, { recursive: true, mode: 0o700 });
    } catch {
      // The agent then does not see the folder, and reports that.
    }
    const agent = [process.execPath, join(distFolder, 'agent.js'), probe];
    const supervisor = spawn(process.execPath, [join(distFolder, 'supervisor.js'), ...words, ...agent], {
      env: { ...environment, NODE_OPTIONS: undefined, ELECTRON_RUN_AS_NODE: '1' },
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
      detached: true,
    });
    this.supervisor = supervisor;
    for (const emitter of [supervisor, supervisor.stdin, supervisor.stdio[3]])
      emitter?.on('error', () => undefined);
    createInterface({ input: supervisor.stderr }).on('line', (line) => this.note(line));
    this.wire = new Wire(supervisor.stdout, supervisor.stdin, fromAgentSchema, {
      onMessage: (message) => this.receive(message),
      onOther: (line) => this.note(line),
    });
    supervisor.on('exit', () => {
      setTimeout(() => supervisor.stdio.forEach((stream) => stream?.destroy()), DRAIN_MS).unref();
    });
    this.exited = new Promise((resolve) =>
      supervisor.on('close', () => {
        this.end(this.explainEnd());
        resolve();
      }),
    );
  }

  get isRunning(): boolean {
    return this.node !== undefined && !this.ended;
  }

  /** Waits until the job has begun or ended. If the wait is cancelled, the job stays in the queue. */
  wait(signal: AbortSignal | undefined, onProgress: OnProgress | undefined): Promise<void> {
    return new Promise((resolve) => {
      let isQueued = false;
      const look = (): void => {
        if (this.node === undefined && !this.ended && !signal?.aborted) {
          if (isQueued)
            onProgress?.(
              `Waiting for a GPU from ${this.name}${this.lastLine && ` (${this.lastLine})`}`,
              'waiting',
            );
          return;
        }
        clearTimeout(timer);
        this.listeners.delete(look);
        signal?.removeEventListener('abort', look);
        resolve();
      };
      const timer = setTimeout(() => {
        isQueued = true;
        look();
      }, QUEUED_MS);
      this.listeners.add(look);
      signal?.addEventListener('abort', look);
      look();
    });
  }

  /** The process gets the node's environment, the `fixed` variables, and what differs from the platform's. */
  start(command: Command, environment: Environment, fixed: readonly string[] = []): Started {
    const id = this.nextId++;
    const [stdout, stderr] = [new PassThrough(), new PassThrough()];
    const closed = new Promise<Ending | Failure>((resolve) => {
      const close = (ending: Ending | Failure): void => {
        this.processes.delete(id);
        const drained = [stdout, stderr].map((stream) => finished(stream.end().resume()));
        void Promise.allSettled(drained).then(() => resolve(ending));
      };
      if (this.isRunning) this.processes.set(id, { stdout, stderr, close });
      else close(this.ended ?? cancelled());
    });
    const changes = changesBetween(this.platform.environment, environment, fixed);
    this.send({ kind: 'start', id, ...command, changes });
    const stdin = new Writable({
      write: (bytes: Buffer, _, done) => {
        this.send({ kind: 'input', id, data: bytes.toString('base64') });
        done();
      },
    });
    stdin.on('error', () => undefined).on('close', () => this.send({ kind: 'closeInput', id }));
    return { stdin, stdout, stderr, closed, kill: () => this.kill(id) };
  }

  private kill(id: number): void {
    this.send({ kind: 'kill', id });
    setTimeout(() => {
      if (this.processes.has(id))
        this.end(
          new JobEnded(`${this.node ?? ''} does not answer.`, 'Run it again, which asks for a new job.'),
        );
    }, KILL_MS).unref();
  }

  /** Gives the GPU back, or leaves the queue. */
  cancel(): Promise<void> {
    this.end(cancelled());
    return this.exited;
  }

  private send(message: ToAgent): void {
    if (this.isRunning) this.wire.send(message);
  }

  private receive(message: FromAgent): void {
    if (message.kind === 'hello') this.begin(message);
    else if (message.kind === 'leaving') this.end(this.explainEnd());
    else if (message.kind === 'closed') this.processes.get(message.id)?.close(message);
    else this.processes.get(message.id)?.[message.kind].write(Buffer.from(message.data, 'base64'));
  }

  private begin({ node, sharesFiles }: Extract<FromAgent, { kind: 'hello' }>): void {
    if (this.node !== undefined)
      this.end(
        new JobEnded(`${this.name} started the job more than once.`, 'Have the launcher ask for one task.'),
      );
    else if (!sharesFiles)
      this.end(
        new JobEnded(
          `${node} does not see the cache in ${dirname(this.probe)}.`,
          'Set KERNEL_LENS_HOME to a writable folder that both machines share.',
        ),
      );
    else if (!this.ended) [this.node, this.lastLine] = [node, ''];
    this.announce();
  }

  private note(line: string): void {
    if (line.trim() === '') return;
    this.platform.log(`${line}\n`);
    this.lastLine = line.trim().slice(0, MAX_QUOTED_CHARACTERS);
    this.announce();
  }

  private announce(): void {
    for (const listener of [...this.listeners]) listener();
  }

  private explainEnd(): JobEnded {
    const said = this.lastLine && ` Its last line was "${this.lastLine}".`;
    return this.node === undefined
      ? new JobEnded(
          `${this.name} ended before it had started the job.${said}`,
          `Try the launcher in a terminal. The other machine must have ${process.execPath} and ${this.platform.distFolder}.`,
        )
      : new JobEnded(
          `The job on ${this.node} was cancelled, or ran out of time.${said}`,
          'Run it again, which asks for a new one.',
        );
  }

  private end(failure: Failure): void {
    if (this.ended) return;
    const { supervisor } = this;
    if (this.node === undefined) supervisor.kill('SIGTERM');
    this.ended = failure;
    supervisor.stdin?.destroy();
    supervisor.stdio[3]?.destroy();
    for (const { close } of [...this.processes.values()]) close(failure);
    try {
      rmSync(this.probe, { recursive: true, force: true });
    } catch {
      // The folder could not be made in the first place.
    }
    this.announce();
  }
}
