import type { Outline, SearchTerms, TraceAnswers } from '../../extension/core/protocol/trace';
import { formatTime, plural } from '../../extension/core/result/format';
import type { Selection } from '../../extension/core/trace/model';
import { deviceToShow, type Place } from '../../extension/core/trace/viewing/place';
import { deviceHeadline } from '../../extension/core/trace/wording';
import { element, setContent } from '../elements';
import { ChoiceList } from './choiceList';
import { ask, turns } from './client';
import { operatorsSection } from './operatorTable';
import { deviceSections } from './summaryPane';

export interface ReportListener {
  onFind(text: string, exact: NonNullable<SearchTerms['exact']>): void;
  /** The user has closed the list of devices. */
  onChosen(): void;
  onShown(): void;
}

/** One device's figures in the selection: the headline above the chart, and the tables below it. */
export class DeviceReport {
  readonly head = element('div');
  readonly tables = element('div');
  private readonly headline = element('div');
  private readonly note = element('span');
  private readonly list = new ChoiceList(
    'Device',
    (name) => {
      this.chosen = { name, step: this.step };
      this.draw();
    },
    () => this.listener.onChosen(),
  );
  private readonly turn = turns();
  private devices: TraceAnswers['summary'] = [];
  private step: string | undefined;

  constructor(
    private readonly outline: Outline,
    public chosen: Place['device'],
    private readonly listener: ReportListener,
  ) {
    const size = `${plural(outline.events, 'event')} over ${formatTime(outline.endUs)}`;
    this.list.root.hidden = true;
    this.head.append(
      this.headline,
      element('div', { class: 'actions muted' }, this.list.root, size, this.note),
    );
  }

  async show(selection: Selection | undefined): Promise<void> {
    const isLatest = this.turn();
    const devices = await ask({ kind: 'summary', selection });
    if (!isLatest()) return;
    this.devices = devices;
    this.step = this.outline.steps[selection?.step ?? -1]?.label;
    this.draw();
  }

  private draw(): void {
    const { devices, listener } = this;
    const named = devices.map(({ name, events }, i) => ({
      name: devices.findIndex((other) => other.name === name) < i ? `${name} (${i + 1})` : name,
      events,
    }));
    const names = named.map(({ name }) => name);
    const index = deviceToShow(named, this.chosen, this.step);
    const wanted = deviceToShow(named, this.chosen, undefined);
    const device = devices[index];
    this.list.root.hidden = devices.length < 2;
    if (devices.length > 1) this.list.show(names, names[index]!);
    this.note.textContent = index === wanted ? '' : `The step launched no work on ${names[wanted]!}.`;
    setContent(
      this.headline,
      element('p', { class: 'headline' }, device ? deviceHeadline(device) : this.outline.whyNoWork),
    );
    const source = (name: string): void => listener.onFind(name, { name });
    setContent(
      this.tables,
      device &&
        deviceSections(device, operatorsSection(device.operators, source), {
          kernel: ({ name }) => listener.onFind(name, { name, device: index }),
          source,
        }),
    );
    listener.onShown();
  }
}
