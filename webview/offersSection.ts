import { wordOffer } from '../extension/core/capture/offers';
import type { View } from '../extension/core/protocol/panel';
import type { Result } from '../extension/core/result/result';
import { button } from './controls';
import { element, prose, section, type Content } from './elements';
import { send } from './messaging';

/** Shortens a path by the folders that it shares with the kernel's file. */
function pathBeside(file: string, path: string): string {
  const [own, parts] = [file.split('/').slice(0, -1), path.split('/')];
  const shared = parts.findIndex((part, i) => part !== own[i]);
  return shared > 1 ? parts.slice(shared).join('/') : path;
}

/** A saved result shows its offers without their buttons. */
export function offersSection({ offers = [], file, timing }: Result, { address }: View): Content {
  const items = offers.map((offer, index) => {
    const { action, reason, shown } = wordOffer(offer, (path) => pathBeside(file, path));
    const taking = (label: string, choosesLaunch: boolean): HTMLElement => {
      const isLikeliest = index === 0 && !choosesLaunch && !timing;
      const take = (): void => send({ kind: 'offer', index, choosesLaunch });
      const created = button(label, take, isLikeliest ? 'primary' : 'secondary');
      // Labels repeat, and the focus is kept by id.
      created.id = `button-offer-${index}${choosesLaunch ? '-choose' : ''}`;
      return created;
    };
    const buttons = address
      ? [taking(action, false), offer.kind !== 'wrapper' && taking('Choose Launch…', true)]
      : element('span', {}, `${action}.`);
    return element(
      'li',
      {},
      element('div', { class: 'actions' }, buttons, element('span', { class: 'muted' }, prose(reason))),
      !action.endsWith(` ${shown}`) && element('pre', {}, shown),
    );
  });
  return section(
    timing ? 'Ways to get a real launch' : 'Ways to get a launch',
    items.length > 0 && element('ul', { class: 'offers' }, items),
  );
}
