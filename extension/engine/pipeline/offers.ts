// The stage that looks for ways to get a launch, once a run has none or only a guess.
import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Offer } from '../../core/capture/offers';
import type { Result } from '../../core/result/result';
import type { Benchmark } from '../backends/backend';
import { logUnexpected } from '../backends/failures';
import type { StageRequest } from '../gpu/services';
import type { ProgramCommand } from '../store/commands';

/** The offer that a command meant. With nothing given, that is the file's own `main`, or else the likeliest. */
function offerTaken(
  offers: readonly Offer[],
  { words, main, folder }: ProgramCommand,
  file: string,
): Offer | undefined {
  // The terminal prints an offer with relative paths.
  const isGiven = (offered: readonly string[]): boolean =>
    isDeepStrictEqual(
      offered.map((word) => resolve(folder, word)),
      words.map((word) => resolve(folder, word)),
    );
  if (words.length > 0)
    return (
      offers.find((offer) => 'command' in offer && isGiven(offer.command)) ??
      offers.find((offer) => offer.kind === 'executable' && isGiven([offer.file]))
    );
  const built = offers.find((offer) => offer.kind === 'main' && offer.file === (main ?? file));
  return (
    built ?? offers.find(({ kind }) => main === undefined && (kind === 'last-command' || kind === 'main'))
  );
}

/** Whether a run lacks a launch, also because the program that was to give one could not be built. */
export function wantsOffers({ status, problem, capture, inference }: Result, benchmark: Benchmark): boolean {
  const isUnbuilt = benchmark.command !== undefined && problem?.kind === 'compile' && !capture;
  // A Triton kernel's inferred sizes are always guesses, whereas a CUDA kernel's mostly come from its program.
  const isGuessed = benchmark.language === 'triton' && inference?.annotation !== undefined;
  return benchmark.findOffers !== undefined && (status === 'needs-launch' || isUnbuilt || isGuessed);
}

/** A program that has just failed to give the launch is left out. A failed search gives no offers. */
export async function offersFor(
  request: StageRequest & { benchmark: Benchmark },
): Promise<Offer[] | undefined> {
  const { benchmark, services } = request;
  const { command } = benchmark;
  request.onProgress?.('Looking for programs that launch it', 'finding-launch');
  try {
    const found = (await benchmark.findOffers?.(request, services.platform.environment)) ?? [];
    const taken = command && offerTaken(found, command, benchmark.source.file);
    const offers = found.filter((offer) => offer !== taken);
    return offers.length > 0 ? offers : undefined;
  } catch (error) {
    logUnexpected(services.platform, error);
    return undefined;
  }
}
