// The ways to get a launch that are offered when a kernel has none, or only a guess. Nothing runs until the user takes one.
import * as z from 'zod/mini';
import { array, literal, object, string } from 'zod/mini';
import { commandText } from './wording';

export const offerSchema = z.discriminatedUnion('kind', [
  /** The command that the workspace last captured with. It is masked here, and runs from its own record. */
  object({ kind: literal('last-command'), command: array(string()) }),
  /** A source file with a `main`, which is the kernel's own file or includes it. */
  object({ kind: literal('main'), file: string() }),
  /** A built program that has the kernel in `holder`, which is itself or a library that it needs. */
  object({ kind: literal('executable'), file: string(), holder: string() }),
  /** A Python test or script that leads to the extension's function `binding`. */
  object({ kind: literal('python'), file: string(), binding: string(), command: array(string()) }),
  /** A test or benchmark that leads to a Triton kernel through the function `wrapper`. */
  object({ kind: literal('caller'), file: string(), wrapper: string(), command: array(string()) }),
  /** An annotation that calls a host function. Its sizes are guesses, so it is inserted and not run. */
  object({ kind: literal('wrapper'), name: string(), annotation: string() }),
]);
export type Offer = z.infer<typeof offerSchema>;
export type ProgramOffer = Exclude<Offer, { kind: 'wrapper' }>;

const nameOf = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

/** What taking the offer does, and why it is offered. `shown` is the command or the annotation. */
export function wordOffer(
  offer: Offer,
  pathText: (path: string) => string,
): { action: string; reason: string; shown: string } {
  switch (offer.kind) {
    case 'last-command':
      return {
        action: 'Run the last command',
        reason: 'It was last given in this workspace.',
        shown: commandText(offer.command),
      };
    case 'main':
      return {
        action: `Build and run ${nameOf(offer.file)}`,
        reason: 'It has a `main`, and the kernel is compiled with it.',
        shown: pathText(offer.file),
      };
    case 'executable':
      return {
        action: `Run ${nameOf(offer.file)}`,
        reason:
          offer.holder === offer.file
            ? 'The kernel is built into it.'
            : `It needs ${nameOf(offer.holder)}, which the kernel is built into.`,
        shown: pathText(offer.file),
      };
    case 'python':
    case 'caller':
      return {
        action: `Run ${nameOf(offer.file)}`,
        reason:
          offer.kind === 'python'
            ? `It leads to the extension's \`${offer.binding}\`, which must be built and installed.`
            : `It uses \`${offer.wrapper}\`, so it can give a real launch.${offer.command.includes('pytest') ? ' Its largest cases run first.' : ''}`,
        shown: offer.command.map((word, i) => (i === 0 ? nameOf(word) : pathText(word))).join(' '),
      };
    case 'wrapper':
      return {
        action: `Annotate with ${offer.name}`,
        reason: 'That host function launches the kernel. The sizes are guesses, for you to correct.',
        shown: offer.annotation,
      };
  }
}
