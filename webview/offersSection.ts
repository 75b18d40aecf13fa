import { wordOffer } from '../extension/core/capture/offers';
import type { View } from '../extension/core/protocol/panel';
import type { Result } from '../extension/core/result/result';
import { button } from './controls';
import { html, prose, section, type Content } from './elements';
import { fold } from './folds';
import { send } from './messaging';

/** Shortens a path by the folders that it shares with the kernel's file. */
export function pathBeside(file: string, path: string): string {
  const [own, parts] = [file.split('/').slice(0, -1), path.split('/')];
  const shared = parts.findIndex((part, i) => part !== own[i]);
  return shared > 1 ? parts.slice(shared).join('/') : path;
}

/** A saved result shows its offers without their buttons. */
export function offersSection({ offers = [], file, timing }: Result, { address }: View): Content {
  const items = offers.map((offer, index) => {
    const { action, reason, shown } = wordOffer(offer, (path) => pathBeside(file, path));
    const taking = (label: string, choosesLaunch: boolean): Content => {
      const isLikeliest = index === 0 && !choosesLaunch && !timing;
      const take = (): void => send({ kind: 'offer', index, choosesLaunch });
      const id = `button-offer-${index}${choosesLaunch ? '-choose' : ''}`;
      return button(label, take, isLikeliest ? 'primary' : 'secondary', id);
    };
    const buttons = address
      ? [taking(action, false), offer.kind !== 'wrapper' && taking('Choose Launch…', true)]
      : html`<span>${action}.</span>`;
    return html`<li>
      <div class="actions">${buttons}<span class="muted">${prose(reason)}</span></div>
      ${!action.endsWith(` ${shown}`) && html`<pre>${shown}</pre>`}
    </li>`;
  });
  const list =
    items.length > 0 &&
    html`<ul class="offers">
      ${items}
    </ul>`;
  return timing
    ? fold({ name: 'offers', title: 'Ways to get a real launch' }, list)
    : section('Ways to get a launch', list);
}
