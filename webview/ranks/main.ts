// The entry of the page that compares ranks.
import '../panel.css';
import './ranks.css';
import type { RanksView } from '../../extension/core/trace/ranks/protocol';
import { element, update } from '../elements';
import { onMessage, saveState } from '../messaging';
import { ranksPage } from './page';
import { request } from './requests';

const main = element('main', { class: 'ranks' });
document.body.append(main);

onMessage((data) => {
  const view = data as RanksView;
  saveState(view.saved);
  update(main, ranksPage(view));
});
request({ kind: 'ready' });
