import { writeFileSync } from 'node:fs';
import {
  AbstractMessageWriter,
  createMessageConnection,
  ResponseError,
  StreamMessageReader,
  type Message,
} from 'vscode-jsonrpc/node';
import { explainNativeError } from '../core/gpu/driverErrors';
import { EXIT, PROBLEM_CODE, WAITING, type Method } from '../core/protocol/method';
import { Failure, problemOf } from '../core/result/failure';
import { addon } from './addon';

export type Handle = <Params, Reply>(
  method: Method<Params, Reply>,
  handler: (params: Params) => Reply | Promise<Reply>,
) => void;

function explain(error: unknown): unknown {
  const code = error instanceof Error && 'code' in error ? String(error.code) : '';
  if (/^(?:CUDA|KL)_/.test(code)) return explainNativeError(code, (error as Error).message);
  if (!(error instanceof Failure)) console.error(error);
  return error;
}

/** The library's writer sends a header and then a body, each through another thread, while the GPU stands idle. */
class DirectWriter extends AbstractMessageWriter {
  constructor(private readonly descriptor: number) {
    super();
  }

  write(message: Message): Promise<void> {
    const body = JSON.stringify(message);
    writeFileSync(this.descriptor, `Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
    return Promise.resolve();
  }

  end(): void {
    // The descriptor closes with the process.
  }
}

/** Serves JSON-RPC over the standard streams until the parent goes. */
export function serve(register: (handle: Handle, sayWaiting: (holder: string) => void) => void): void {
  const output = new DirectWriter(addon.takeStandardOutput());
  addon.exitWhenInputCloses();
  const connection = createMessageConnection(new StreamMessageReader(process.stdin), output);
  const handle: Handle = (method, handler) => {
    connection.onRequest(method.name, async (params: unknown) => {
      try {
        return await handler(method.params.parse(params));
      } catch (error) {
        const problem = problemOf(explain(error));
        return new ResponseError(PROBLEM_CODE, problem.cause, problem);
      } finally {
        addon.flushStandardOutput();
      }
    });
  };
  register(handle, (holder) => void connection.sendNotification(WAITING, { holder }));
  connection.onNotification(EXIT, () => process.exit(0));
  connection.listen();
}
