// Reads a kernel, and the functions that it calls, out of what `nvdisasm -c -gi` prints.
import type { Place } from '../result/failure';
import { unescapePath, type Instruction } from './listing';

function instructionsIn(section: string, isKernel: boolean): Instruction[] {
  const instructions: Instruction[] = [];
  let places: Place[] = [];
  let isInChain = false;
  for (const text of section.split('\n')) {
    // An inlined instruction has a line for each call, innermost first.
    const [, file, line] = /^\s*\/\/## File "(.*?)", line (\d+)/.exec(text) ?? [];
    if (file !== undefined)
      places = [...(isInChain ? places : []), { file: unescapePath(file), line: Number(line) }];
    isInChain = file !== undefined;
    const [, address = '', guard = '', code] =
      /^\s*\/\*([\da-f]+)\*\/\s+(?:(@\S+)\s+)?(.*?)\s*;/.exec(text) ?? [];
    const isFunction = /^[\w$]+:$/.test(text);
    // The compiler's own subroutines have no lines.
    if (isFunction) places = [];
    const offset = isKernel ? parseInt(address, 16) : undefined;
    if (code !== undefined) instructions.push({ text: `${guard.padStart(7)} ${code};`, places, offset });
    else if (isFunction || /^\.L\w+:$/.test(text)) instructions.push({ text, places: [] });
  }
  // Drop the NOPs that pad the code to a whole cache line.
  return instructions.slice(0, instructions.findLastIndex(({ text }) => !/^\s*NOP;$|:$/.test(text)) + 1);
}

export function sassInstructions(disassembly: string, symbol: string): Instruction[] {
  const sections = new Map(
    disassembly.split(/^\/\/-{5,} /m).map((section) => [/^\.text\.(\S+)/.exec(section)?.[1], section]),
  );
  const reached = new Set([symbol]);
  for (const name of reached)
    for (const [, callee = ''] of (sections.get(name) ?? '').matchAll(/`\(([\w$]+)\)/g))
      if (sections.has(callee)) reached.add(callee);
  return [...reached].flatMap((name) => instructionsIn(sections.get(name) ?? '', name === symbol));
}
