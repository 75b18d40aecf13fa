import type { View } from '../../extension/core/protocol/panel';
import { kernelKey } from '../../extension/core/sweep/points';
import { EXPORT_FORMATS, type ExportFormat } from '../../extension/core/sweep/sweep';
import { machineRows, wordSweep } from '../../extension/core/sweep/wording';
import { canApply } from '../../extension/core/tuning/wording';
import { button } from '../controls';
import { element, factList, prose, section } from '../elements';
import { isInEditor, send } from '../messaging';
import { sourceLink } from '../notices';
import { OptionRow } from './options';
import type { Page, Part, Scene } from './part';
import { Slot } from './slot';

const FORMAT_NAMES: Record<ExportFormat, string> = {
  csv: 'CSV',
  json: 'JSON',
  markdown: 'Markdown',
  html: 'HTML',
};

/** The answer, the exports, and the choice of what the charts show. */
export class SummaryPart implements Part {
  private readonly header = new Slot({}, 'header');
  private readonly staleNote = new Slot({ class: 'stale-note' }, 'p');
  private readonly headline = new Slot({}, 'p');
  private readonly tuningActions = new Slot({ class: 'actions tuning' });
  private readonly exports = element(
    'div',
    { class: 'actions exports', role: 'group', 'aria-label': 'Export' },
    element('span', { class: 'muted' }, 'Export'),
    EXPORT_FORMATS.map((format) => button(FORMAT_NAMES[format], () => send({ kind: 'export', format }))),
  );
  private readonly options = new OptionRow('measure');
  readonly root = element(
    'div',
    {},
    this.header.root,
    this.staleNote.root,
    this.headline.root,
    this.tuningActions.root,
    isInEditor && this.exports,
    this.options.root,
  );

  constructor(
    private readonly page: Page,
    private readonly view: () => View,
  ) {}

  draw({ sweep, model: { metrics, measure, baselines } }: Scene): void {
    const { stale, savedIn, progress, address } = this.view();
    const { title, headline, tone } = wordSweep(sweep);
    const [first] = sweep.results;
    const key = first && kernelKey(first);
    const source = sweep.results.every((result) => kernelKey(result) === key) ? first : undefined;
    const date =
      first && (savedIn !== undefined || !isInEditor) && new Date(first.createdAt).toLocaleString();
    const origin = [sweep.results.find(({ timing }) => timing)?.environment.gpu?.name, savedIn, date]
      .filter(Boolean)
      .join(' · ');
    this.header.show([title, source && key, origin], () => [
      element('h1', {}, title),
      element('span', { class: 'muted' }, source && [sourceLink(source), origin && ' · '], origin),
    ]);
    this.staleNote.showText(stale && !progress ? 'Stale: the code has changed since this sweep.' : '');
    this.headline.root.className = `headline ${tone}`;
    this.headline.show(headline, () => prose(headline));
    const canTune = isInEditor && sweep.tuning !== undefined && address !== undefined && !progress;
    const applies = canTune && !stale && canApply(sweep);
    const isAnew = stale === true || sweep.problem !== undefined;
    this.tuningActions.root.hidden = !canTune;
    this.tuningActions.show([applies, isAnew], () => [
      applies && button('Apply the winner', () => send({ kind: 'applyTuning' }), 'primary'),
      button(isAnew ? 'Tune again' : 'Tune further', () => send({ kind: 'tune' })),
    ]);
    this.exports.hidden = !first;
    const { choose } = this.page;
    this.options.show([
      {
        kind: 'switcher',
        label: 'Show',
        values: metrics,
        chosen: measure.metric,
        onChange: (metric) => choose({ metric, isLogY: undefined, isPerProblem: undefined }),
      },
      measure.metric === 'Speed-up' && {
        kind: 'dropdown',
        label: 'over',
        values: baselines.map(({ label }) => label),
        chosen: measure.baseline?.label ?? '',
        onChange: (baseline) => choose({ baseline }),
      },
    ]);
  }
}

export class MachinePart implements Part {
  private readonly slot = new Slot();
  readonly root = this.slot.root;

  draw({ sweep }: Scene): void {
    const rows = machineRows(sweep);
    this.slot.show(rows, () => section('Machine', factList(rows)));
  }
}
