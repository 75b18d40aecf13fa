// Carries out what the panel offers for a kernel that has no launch.
import type { Offer } from '../core/capture/offers';
import type { Address } from '../core/protocol/panel';
import { findBenchmark } from './documents';
import { insertAnnotation } from './editLaunch';
import { askForLaunchNumber, chooseRecordedLaunch, type Recorder } from './launchChoices';
import { placeOf, programOffered } from './programs';

export async function takeOffer(
  recorder: Recorder,
  address: Address,
  offer: Offer,
  choosesLaunch: boolean,
): Promise<void> {
  const open = await findBenchmark(address);
  if (offer.kind === 'wrapper') return insertAnnotation(open.document, address, () => offer.annotation);
  const program = programOffered(offer, placeOf(open.document.uri));
  const choose = (): Promise<number | undefined> =>
    offer.kind === 'caller'
      ? askForLaunchNumber(open.benchmark.kernel.name)
      : chooseRecordedLaunch(recorder, open, program);
  const launch = choosesLaunch ? await choose() : 1;
  if (launch !== undefined) await recorder.runs.run(address, { command: { ...program, launch } });
}
