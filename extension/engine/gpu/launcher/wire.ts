// Messages between the engine and its agent, one a line. A launcher may print lines of its own between them.
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import type * as z from 'zod/mini';

const MARK = 'kernel-lens ';
const BEAT_MS = 2;
const BEATS = 40;

export interface Listener<Heard> {
  readonly onMessage: (message: Heard) => void;
  readonly onOther?: (line: string) => void;
  readonly onClose?: () => void;
}

/**
 * srun forwards in pieces of 1 KiB over TCP, which holds each piece until the one before is
 * acknowledged, and delays that by 40 ms unless data goes the other way. So for a while after any
 * traffic both ends send empty lines.
 */
export class Wire<Heard, Said> {
  private unsent = '';
  private timer: NodeJS.Timeout | undefined;

  constructor(
    input: Readable,
    private readonly output: Writable,
    schema: z.ZodMiniType<Heard>,
    { onMessage, onOther, onClose }: Listener<Heard>,
  ) {
    input.setEncoding('utf8').on('data', (text: string) => {
      if (text.trim() !== '') this.beat(BEATS);
    });
    createInterface({ input })
      .on('line', (line) => {
        const message = messageIn(line, schema);
        if (message === undefined) onOther?.(line);
        else onMessage(message);
      })
      .on('close', () => onClose?.());
  }

  send(message: Said): void {
    this.write(MARK + JSON.stringify(message));
    this.beat(BEATS);
  }

  private beat(left: number): void {
    clearTimeout(this.timer);
    if (left === 0) return;
    this.timer = setTimeout(() => {
      this.write('');
      this.beat(left - 1);
    }, BEAT_MS).unref();
  }

  /** What is sent in one turn of the event loop goes as one piece. */
  private write(line: string): void {
    if (this.unsent === '')
      setImmediate(() => {
        if (this.output.writable) this.output.write(this.unsent);
        this.unsent = '';
      });
    this.unsent += `${line}\n`;
  }
}

/** A message may follow a launcher's label, or a prompt without a line end. */
function messageIn<Message>(line: string, schema: z.ZodMiniType<Message>): Message | undefined {
  const start = line.indexOf(`${MARK}{`);
  try {
    return start < 0 ? undefined : schema.parse(JSON.parse(line.slice(start + MARK.length)));
  } catch {
    return undefined;
  }
}
