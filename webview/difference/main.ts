// The entry of the page that compares two traces.
import '../panel.css';
import './difference.css';
import type { DifferenceView } from '../../extension/core/trace/difference/protocol';
import { element, update } from '../elements';
import { onMessage, saveState } from '../messaging';
import { differencePage } from './page';
import { request } from './requests';

const main = element('main', { class: 'difference' });
document.body.append(main);

onMessage((message) => {
  const view = message as DifferenceView;
  const draw = (): void => update(main, differencePage(view, draw));
  saveState(view.saved);
  draw();
});
// The page narrows when a row opens the timelines, which would push that row out of view.
let widthPx = innerWidth;
addEventListener('resize', () => {
  if (innerWidth !== widthPx)
    main.querySelector('[aria-current="true"]')?.scrollIntoView({ block: 'nearest' });
  widthPx = innerWidth;
});
request({ kind: 'ready' });
