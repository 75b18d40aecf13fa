// The stubs that stand for the functions that a call's library lacks. native/calls/outside_functions.cpp
// gets their calls, so a function that is never called need not be built.
import { readSymbol } from './declaration';

const WORD_COUNT = 32;

/** The runtime's and the driver's functions are found when the library is loaded. */
const CUDA_FUNCTION = /^(?:(?:__)?cuda[A-Z]|cu[A-Z])/;

/** These queue GPU work that a recording would miss. */
const UNRECORDED =
  /^(?:cuda(?:Graph(?:Launch|Upload)|StreamBeginCapture|LaunchHostFunc|StreamAddCallback|MemPrefetch|MemDiscard|Mem(?:cpy|set)3D|Memcpy(?:Batch|Peer|\w*Array))|cu(?:Launch|GraphLaunch|Memcpy|Memset|MemPrefetch|Stream(?:Wait|Write|BeginCapture|Batch)))/;

/** Whether a function is one of CUDA's own or of its libraries, for which no source is looked for. */
export const isOfCuda = (symbol: string): boolean =>
  CUDA_FUNCTION.test(symbol) ||
  /^(?:cu(?:blas|dnn|fft|rand|sparse|solver|tensor)|nccl|nvshmem|npp)[A-Z_a-z]/.test(symbol);

/** The symbols that the linker's log calls undefined. */
export function undefinedIn(log: string): string[] {
  const found = log.matchAll(/undefined (?:reference to [`']|symbol: )([\w$.]+)/g);
  return [...new Set(Array.from(found, ([, symbol = '']) => symbol))];
}

/** A variable gets no stub. `isCalled` says whether the source calls a name that is not mangled. */
export function needsStub(symbol: string, isCalled: (name: string) => boolean): boolean {
  if (CUDA_FUNCTION.test(symbol)) return UNRECORDED.test(symbol);
  return isOfCuda(symbol) || (readSymbol(symbol).hasParameters ?? isCalled(symbol));
}

export function stubSource(symbols: readonly string[]): string {
  const words = Array.from({ length: WORD_COUNT }, (_, i) => `w${i}`);
  const parameters = words.map((word) => `Word ${word}`).join(', ');
  const stubs = symbols.map(
    (symbol, i) => `Word stub${i}(${parameters}) asm("${symbol}");
Word stub${i}(${parameters}) {
  const Word words[] = {${words.join(', ')}};
  return kl_call_outside("${symbol}", words);
}`,
  );
  return `using Word = unsigned long;
extern "C" Word kl_call_outside(const char* name, const Word* words);
${stubs.join('\n')}
`;
}
