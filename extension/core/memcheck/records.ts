import { SaxesParser } from 'saxes';
import type { AddressContext } from './log';

export interface Frame {
  readonly func: string;
  readonly file: string | undefined;
  readonly line: number | undefined;
}

/** One report of compute-sanitizer about device code. */
export interface SanitizerRecord {
  readonly kind: string;
  readonly text: string;
  /** The memory space, or the kind of barrier error. */
  readonly detail: string | undefined;
  readonly error: string | undefined;
  readonly direction: string | undefined;
  readonly sizeBytes: number | undefined;
  readonly address: bigint | undefined;
  /** What lies around the address, according to the tool's text output. */
  readonly addressContext?: AddressContext | undefined;
  readonly who: string | undefined;
  /** Innermost first. */
  readonly frames: readonly Frame[];
  /** The accesses that race with this one. */
  readonly racingAccesses: readonly { direction: string; frames: Frame[] }[];
}

interface Element {
  readonly name: string;
  readonly children: Element[];
  text: string;
}

/** The kinds of record about host code, which is the worker's. An API error only follows another error. */
const HOST_KINDS = new Set(['Api', 'Leak']);
/** Reading stops after this many errors, since in a corrupt file every character can be an error. */
const MAX_XML_ERRORS = 1000;
const CHUNK_CHARACTERS = 4096;

/** Reads the tool's XML. If the file is cut short, the complete records are still returned. */
export function readRecords(xml: string): { records: SanitizerRecord[]; complete: boolean } {
  const parser = new SaxesParser();
  const open: Element[] = [];
  const records: SanitizerRecord[] = [];
  let errors = 0;
  parser.on('error', () => errors++);
  parser.on('opentag', ({ name }) => {
    const element = { name, children: [], text: '' };
    open.at(-1)?.children.push(element);
    open.push(element);
  });
  parser.on('text', (text) => {
    const element = open.at(-1);
    if (element) element.text += text;
  });
  parser.on('closetag', () => {
    const element = open.pop();
    if (element?.name === 'record' && !HOST_KINDS.has(textAt(element, 'kind') ?? ''))
      records.push(toRecord(element));
  });
  for (let at = 0; at < xml.length && errors < MAX_XML_ERRORS; at += CHUNK_CHARACTERS)
    parser.write(xml.slice(at, at + CHUNK_CHARACTERS));
  if (errors === 0) parser.close();
  return { records, complete: errors === 0 };
}

function childrenAt(element: Element, ...path: string[]): Element[] {
  return path.reduce(
    (found, name) => found.flatMap(({ children }) => children.filter((child) => child.name === name)),
    [element],
  );
}

function textAt(element: Element, ...path: string[]): string | undefined {
  return childrenAt(element, ...path)[0]?.text.trim();
}

function framesOf(element: Element): Frame[] {
  return [...childrenAt(element, 'where'), ...childrenAt(element, 'deviceStack', 'frame')].map((frame) => {
    const line = Number(textAt(frame, 'line'));
    return {
      func: textAt(frame, 'func') ?? '',
      file: textAt(frame, 'path'),
      line: line > 0 ? line : undefined,
    };
  });
}

function toRecord(record: Element): SanitizerRecord {
  const what = (name: string): string | undefined => textAt(record, 'what', name);
  const index = (name: string): string =>
    `(${['x', 'y', 'z'].map((axis) => textAt(record, 'who', name, axis)).join(', ')})`;
  const [source] = childrenAt(record, 'what', 'source');
  const [address, size] = [what('address'), what('size')];
  return {
    kind: textAt(record, 'kind') ?? '',
    text: what('text') ?? what('exception') ?? what('error') ?? 'An unknown error',
    detail: what('space') ?? what('type'),
    error: what('error'),
    direction: (source ? textAt(source, 'direction') : what('direction'))?.toLowerCase(),
    sizeBytes: size === undefined ? undefined : Number(size),
    address: address !== undefined && /^0x[\da-f]+$/i.test(address) ? BigInt(address) : undefined,
    who:
      textAt(record, 'who', 'threadIdx', 'x') === undefined
        ? undefined
        : `thread ${index('threadIdx')} of block ${index('blockIdx')}`,
    frames: framesOf(source ?? record),
    racingAccesses: childrenAt(record, 'what', 'destination').map((other) => ({
      direction: textAt(other, 'direction')?.toLowerCase() ?? 'access',
      frames: framesOf(other),
    })),
  };
}
