// Reads the few parts of a 64-bit, little-endian ELF file that say what a program holds and needs.
import { closeSync, openSync, readSync } from 'node:fs';

const MAGIC = '7f454c460201';
const HEADER_BYTES = 64;
const SECTION_HEADER_BYTES = 64;
const MAX_SECTION_BYTES = 256 << 20;
const DYNAMIC_ENTRY_BYTES = 16;
const DT_NEEDED = 1n;

export interface Elf {
  /** Whether it names a loader, as a program does and a library does not. */
  readonly isProgram: boolean;
  /** The file names of the libraries that it needs. */
  readonly needed: readonly string[];
  /** The names that it imports and exports. */
  readonly dynamicNames: string;
  /** Reads its constants, among which are the symbols of the kernels that it registers. */
  constants(): Buffer;
}

/** It gives fewer bytes if the file is shorter, and none if it cannot be read. */
function bytesAt(path: string, offset: number, sizeBytes: number): Buffer {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, 'r');
    const bytes = Buffer.allocUnsafe(Math.min(sizeBytes, MAX_SECTION_BYTES));
    return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, offset));
  } catch {
    return Buffer.alloc(0);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

const textAt = (table: Buffer, start: number): string =>
  table.toString('latin1', start, Math.max(table.indexOf(0, start), start));

function recordsOf(bytes: Buffer, sizeBytes: number): Buffer[] {
  return Array.from({ length: Math.floor(bytes.length / sizeBytes) }, (_, i) =>
    bytes.subarray(i * sizeBytes, (i + 1) * sizeBytes),
  );
}

/** Undefined for any other file. */
export function readElf(path: string): Elf | undefined {
  const header = bytesAt(path, 0, HEADER_BYTES);
  if (header.length < HEADER_BYTES || !header.toString('hex').startsWith(MAGIC)) return undefined;
  const [tableAt, count, namesIndex] = [
    header.readBigUInt64LE(40),
    header.readUInt16LE(60),
    header.readUInt16LE(62),
  ];
  const sections = recordsOf(
    bytesAt(path, Number(tableAt), count * SECTION_HEADER_BYTES),
    SECTION_HEADER_BYTES,
  );
  const contentsOf = (section: Buffer | undefined): Buffer =>
    section
      ? bytesAt(path, Number(section.readBigUInt64LE(24)), Number(section.readBigUInt64LE(32)))
      : Buffer.alloc(0);
  const names = contentsOf(sections[namesIndex]);
  const named = (name: string): Buffer | undefined =>
    sections.find((section) => textAt(names, section.readUInt32LE(0)) === name);
  const strings = contentsOf(named('.dynstr'));
  return {
    isProgram: named('.interp') !== undefined,
    needed: recordsOf(contentsOf(named('.dynamic')), DYNAMIC_ENTRY_BYTES)
      .filter((entry) => entry.readBigUInt64LE(0) === DT_NEEDED)
      .map((entry) => textAt(strings, Number(entry.readBigUInt64LE(8)))),
    dynamicNames: strings.toString('latin1'),
    constants: () => contentsOf(named('.rodata')),
  };
}
