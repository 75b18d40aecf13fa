import { join } from 'node:path';
import {
  createMessageConnection,
  ResponseError,
  StreamMessageReader,
  StreamMessageWriter,
  type MessageConnection,
} from 'vscode-jsonrpc/node';
import {
  EXIT,
  failureFrom,
  PROBLEM_CODE,
  reportedSchema,
  WAITING,
  waitingSchema,
  type Method,
} from '../../core/protocol/method';
import { cancelled, Failure, PlacedFailure, problemOf } from '../../core/result/failure';
import { Alarm } from './awakeClock';
import type { Environment } from './environment';
import { MAX_LOG_CHARACTERS, missingAddon, type Platform } from './platform';
import { failureOf, startHere, type Started } from './starting';

/** After `ms`, the child is killed and the call fails with `failure`. */
export interface Limit {
  readonly ms: number;
  readonly failure: Failure;
}

export interface CallOptions {
  readonly signal?: AbortSignal | undefined;
  readonly limit?: Limit;
}

/** By name, the functions that answer a child's own requests. */
export type Answers = Readonly<Record<string, (params: unknown) => Promise<unknown>>>;

/** How to start a process that serves requests. */
export interface ServerCommand {
  readonly name: string;
  readonly command: readonly [string, ...string[]];
  /** The changes to the platform's environment. */
  readonly environment: Environment;
  /** A cancelled call may still finish within this, which keeps the child warm. */
  readonly cancelGraceMs: number;
  /** Whether it may start others, such as compilers, which must end with it. */
  readonly startsPrograms?: boolean;
  readonly answers?: Answers;
}

/** Gives the command of a worker that loads the native addon. */
export function workerCommand(platform: Platform, entry: 'measure' | 'compile'): ServerCommand {
  const missing = missingAddon(platform);
  if (missing) throw missing;
  return {
    name: entry === 'measure' ? 'GPU worker' : 'compiler process',
    // With V8's defaults, garbage makes a long-lived worker tens of MB larger.
    command: [
      process.execPath,
      '--max-semi-space-size=1',
      '--heap-growing-percent=10',
      join(platform.distFolder, `${entry}.js`),
    ],
    // Blocking launches would stall at the gate. The editor's own executable is Node only when told so.
    environment: { CUDA_LAUNCH_BLOCKING: undefined, NODE_OPTIONS: undefined, ELECTRON_RUN_AS_NODE: '1' },
    cancelGraceMs: 250,
  };
}

const EXIT_GRACE_MS = 5000;
/** A wrapping tool needs this time to write its report after the process has ended. */
const WRAPPER_GRACE_MS = 60_000;

/** A process that serves requests. It ends when its standard input closes. */
export class Child {
  readonly exited: Promise<void>;
  private readonly process: Started;
  private readonly connection: MessageConnection;
  private ended: Failure | undefined;
  private onEnd = new Set<(failure: Failure) => void>();
  private loggedCharacters = 0;
  /** The end of what it wrote to its log. */
  lastOutput = '';
  /** Called repeatedly with the GPU's holder while a call waits for the GPU. */
  onWaiting: ((holder: string) => void) | undefined;
  private readonly limits = new Set<Alarm>();

  /** `wrapper` is a command to run it under. */
  constructor(
    private readonly platform: Platform,
    private readonly server: ServerCommand,
    private readonly wrapper: readonly string[] = [],
  ) {
    const [command = '', ...args] = [...wrapper, ...server.command];
    const environment = { ...platform.environment, ...server.environment };
    // A process that the user's code has forked would hold the streams open.
    const given = { command, args, endsLeftovers: true, isReaped: server.startsPrograms };
    this.process =
      platform.job?.start(given, environment, Object.keys(server.environment)) ??
      startHere(given, environment);
    this.process.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.log(text);
    });
    this.exited = this.process.closed.then((ending) => {
      this.end(
        ending instanceof Failure
          ? ending
          : (failureOf(command, ending) ??
              this.explainDeath(ending.signal ?? `exit status ${ending.code ?? 0}`)),
      );
      this.connection.dispose();
    });
    const reader = new StreamMessageReader(this.process.stdout);
    reader.partialMessageTimeout = 0;
    const writer = new StreamMessageWriter(this.process.stdin);
    // The library would wake the child once for a header and once for a body. It would also turn a failed write
    // into a rejection that nothing can handle.
    writer.write = (message) => {
      const body = JSON.stringify(message);
      this.process.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
      return Promise.resolve();
    };
    this.connection = createMessageConnection(reader, writer);
    this.connection.onNotification(WAITING, (params: unknown) => {
      // Time spent waiting for another benchmark does not count against this call's limit.
      for (const limit of this.limits) limit.restart();
      this.onWaiting?.(waitingSchema.parse(params).holder);
    });
    for (const [name, answer] of Object.entries(server.answers ?? {}))
      this.connection.onRequest(name, (params: unknown) =>
        answer(params).catch((error: unknown) => {
          if (!(error instanceof Failure))
            platform.log(`${error instanceof Error ? (error.stack ?? '') : ''}\n`);
          const problem = problemOf(error);
          const places = error instanceof PlacedFailure ? error.places : [];
          return new ResponseError(PROBLEM_CODE, problem.cause, { ...problem, places });
        }),
      );
    this.connection.listen();
  }

  get alive(): boolean {
    return this.ended === undefined;
  }

  /** The machine that it runs on, if that is not this one. */
  get node(): string | undefined {
    return this.platform.job?.node;
  }

  /** Whether it has printed anything since `resetLog`. */
  get hasLogged(): boolean {
    return this.loggedCharacters > 0;
  }

  /** Lets the next run log as much as the first. */
  resetLog(): void {
    this.loggedCharacters = 0;
  }

  async call<Params, Reply>(
    method: Method<Params, Reply>,
    params: Params,
    { signal, limit }: CallOptions = {},
  ): Promise<Reply> {
    if (signal?.aborted) throw cancelled();
    if (this.ended) throw this.ended;
    let grace: NodeJS.Timeout | undefined;
    const abort = (): void => {
      grace = setTimeout(() => void this.kill(), this.server.cancelGraceMs);
    };
    signal?.addEventListener('abort', abort);
    const alarm = limit && new Alarm(limit.ms, () => void this.kill(limit.failure));
    if (alarm) this.limits.add(alarm);
    let onEnd: (failure: Failure) => void = () => undefined;
    try {
      const reply = await new Promise<unknown>((resolve, reject) => {
        this.onEnd.add((onEnd = reject));
        this.connection.sendRequest(method.name, params).then(resolve, reject);
      });
      return method.reply.parse(reply);
    } catch (error) {
      if (error instanceof ResponseError && error.code === PROBLEM_CODE)
        throw failureFrom(reportedSchema.parse(error.data));
      // The connection may close a moment before the process is seen to end.
      if (!(error instanceof Failure)) await this.stop();
      throw error instanceof Failure || !isConnectionError(error) ? error : this.explainedEnd();
    } finally {
      clearTimeout(grace);
      alarm?.cancel();
      if (alarm) this.limits.delete(alarm);
      signal?.removeEventListener('abort', abort);
      this.onEnd.delete(onEnd);
    }
  }

  /** Asks it to end, so that a wrapper can write its report. */
  async stop(): Promise<void> {
    const alarm = new Alarm(
      this.wrapper.length > 0 ? WRAPPER_GRACE_MS : EXIT_GRACE_MS,
      () => void this.kill(),
    );
    try {
      await this.connection.sendNotification(EXIT);
    } catch {
      // The process has ended already.
    }
    await this.exited;
    alarm.cancel();
  }

  kill(reason = cancelled()): Promise<void> {
    this.end(reason);
    this.process.kill();
    this.process.stdin.destroy();
    return this.exited;
  }

  private explainedEnd(): Failure {
    return this.ended ?? this.explainDeath('no reason given');
  }

  private end(failure: Failure): void {
    this.ended ??= failure;
    for (const reject of this.onEnd) reject(this.ended);
  }

  private explainDeath(how: string): Failure {
    const loadError = /^Error: (.*(?:kernel_lens\.node|GLIBC).*)$/m.exec(this.lastOutput)?.[1];
    if (loadError)
      return new Failure(
        'machine',
        `The native worker cannot be loaded (${loadError}).`,
        'Build it on this machine with `npm run build`.',
      );
    return new Failure(
      'crash',
      `The ${this.server.name} ended unexpectedly (${how}).`,
      'Run it again, which starts a new one. The log may say more.',
    );
  }

  private log(text: string): void {
    this.lastOutput = (this.lastOutput + text).slice(-4096);
    const room = MAX_LOG_CHARACTERS - this.loggedCharacters;
    this.loggedCharacters += text.length;
    if (room <= 0) return;
    this.platform.log(
      text.length < room ? text : `${text.slice(0, room)}\n[The rest of this run's output is left out.]\n`,
    );
  }
}

function isConnectionError(error: unknown): boolean {
  return error instanceof ResponseError || (error instanceof Error && /^Connection is/.test(error.message));
}
