// Reads a kernel, and the functions that it calls, out of a PTX module.
import { bodyAt } from '../compile/ptx';
import type { Place } from '../result/failure';
import { unescapePath, type Instruction } from './listing';

const DEFINITION = /^(?:\.\w+ +)*\.(?:entry|func) +(?:\([^)]*\) *)?([\w$]+)[^;{]*\{/gm;
const LOCATION = /^\s*\.loc\s+(\d+) (\d+) (\d+)(?:.*inlined_at (\d+ \d+ \d+))?/;
/** Triton names the callers in a comment. */
const CALLER = /@\[ *(\S+?):(\d+):\d+/g;
const NOISE = /^\s*(?:\/\/.*|\$L__(?:tmp|func_(?:begin|end))\d+:)?\s*$/;

/** Gives a function that reads a module's `.loc` lines in their order. For any other line it gives undefined. */
export function placeReader(ptx: string): (text: string) => Place[] | undefined {
  const files = new Map(
    Array.from(ptx.matchAll(/^\s*\.file\s+(\d+) "((?:[^"\\]|\\.)*)"/gm), ([, index = '', path = '']) => [
      index,
      unescapePath(path),
    ]),
  );
  const pathNamed = (name: string): string =>
    [...files.values()].find((path) => path.endsWith(`/${name}`)) ?? name;
  const chains = new Map<string, Place[]>();
  return (text) => {
    const [, file, line = '', column = '', inlinedAt] = LOCATION.exec(text) ?? [];
    if (file === undefined) return undefined;
    const [callerFile = '', callerLine] = inlinedAt?.split(' ') ?? [];
    const callers =
      inlinedAt === undefined
        ? Array.from(text.matchAll(CALLER), ([, path = '', at]) => ({
            file: pathNamed(path),
            line: Number(at),
          }))
        : (chains.get(inlinedAt) ?? [{ file: files.get(callerFile) ?? '', line: Number(callerLine) }]);
    const places = [{ file: files.get(file) ?? '', line: Number(line) }, ...callers];
    chains.set(`${file} ${line} ${column}`, places);
    return places;
  };
}

export function ptxInstructions(ptx: string, symbol: string): Instruction[] {
  const functions = new Map(
    Array.from(ptx.matchAll(DEFINITION), ({ 0: head, 1: name = '', index }) => [
      name,
      `${head}${bodyAt(ptx, index + head.length)}}`,
    ]),
  );
  const reached = new Set([symbol]);
  for (const name of reached)
    for (const [word] of (functions.get(name) ?? '').matchAll(/[\w$]+/g))
      if (functions.has(word)) reached.add(word);

  const placesAt = placeReader(ptx);
  return [...reached].flatMap((name) => {
    let places: Place[] = [];
    return (functions.get(name) ?? '').split('\n').flatMap((line): Instruction[] => {
      const located = placesAt(line);
      places = located ?? places;
      if (located ?? NOISE.test(line)) return [];
      const text = line
        // An older NVRTC does not restart its call numbers for each compile, so they would differ in a diff.
        .replace(/\/\/ callseq .*/, '')
        .trimEnd()
        .replace(/^\t/, '    ')
        .replace(/\s*\t\s*/g, ' ');
      return [{ text, places }];
    });
  });
}
