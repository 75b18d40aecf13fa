import { Chart } from 'chart.js';
import { isSound, type Kept } from '../extension/core/history/record';
import type { HistoryChart } from '../extension/core/history/chart';
import type { PanelRequest, View } from '../extension/core/protocol/panel';
import { plural, timeUnit } from '../extension/core/result/format';
import type { Result } from '../extension/core/result/result';
import { timeText } from '../extension/core/result/wording';
import { diffLinks } from './baselineSection';
import { axis, figure } from './charts';
import { link } from './controls';
import { html, table, themeValue, type Content } from './elements';
import { fold } from './folds';
import { send } from './messaging';
import { notice, noticeList } from './notices';
import { flawedLook, pointOptions, type ScatterSet } from './scatter';

const LISTED_RUNS = 8;
/** The axis spans at least this share of the time, so that noise does not look like progress. */
const LEAST_SPAN = 0.1;

function whenOf({ createdAt }: Kept): string {
  const date = new Date(createdAt);
  return date.toDateString() === new Date().toDateString()
    ? date.toLocaleTimeString(undefined, { timeStyle: 'short' })
    : date.toLocaleDateString(undefined, { dateStyle: 'short' });
}

const timeOf = ({ medianUs = 0, belowUs, flaw, hasOtherOutput }: Kept): string =>
  timeText({ medianUs, belowUs }) + (flaw ? ` (${flaw})` : hasOtherOutput ? ' (output changed)' : '');

const action = (label: string, title: string, request: PanelRequest): Content =>
  link(label, title, send.bind(undefined, request));

function historyFigure(runs: readonly Kept[], shownId: string | undefined): Content {
  const timesUs = runs.map(({ belowUs, medianUs = 0 }) => belowUs ?? medianUs);
  const [divisor, unit] = timeUnit(Math.min(...timesUs));
  const points = runs.map((run, i) => ({ x: i + 1, y: (timesUs[i] ?? 0) / divisor, run }));
  const middle = (Math.min(...timesUs) + Math.max(...timesUs)) / 2 / divisor;
  const groups = [
    points.filter(({ run }) => isSound(run)),
    points.filter(({ run }) => !isSound(run)),
    points.filter(({ run }) => run.isPinned),
    points.filter(({ run }) => run.id === shownId),
    points.filter(({ run }) => run.hasOtherOutput),
  ];
  const caption = [
    'Click a run to open it. The one shown is ringed',
    runs.some(({ isPinned }) => isPinned) && ', the pinned one is a square',
    runs.some(({ hasOtherOutput }) => hasOtherOutput) && ', a triangle changed the output',
    !runs.every(isSound) && ', a cross does not count',
    '.',
  ];
  return figure(caption, `The times of ${plural(runs.length, 'run')}`, [runs, shownId], (canvas) => {
    const blue = themeValue('charts-blue');
    const outline = { backgroundColor: 'transparent', borderWidth: 2, pointRadius: 7, pointHoverRadius: 8 };
    const looks: Partial<ScatterSet>[] = [
      {
        showLine: true,
        borderColor: blue,
        backgroundColor: blue,
        borderWidth: 1.5,
        pointRadius: runs.length > 60 ? 2 : 3.5,
      },
      flawedLook(),
      { ...outline, pointStyle: 'rect', pointRadius: 9, borderColor: themeValue('charts-purple') },
      { ...outline, borderColor: themeValue('foreground') },
      {
        ...outline,
        pointStyle: 'triangle',
        pointRadius: 9,
        borderColor: themeValue('editorWarning-foreground'),
      },
    ];
    return new Chart(canvas, {
      type: 'scatter',
      data: { datasets: groups.map((data, i) => ({ ...looks[i], data })) },
      options: {
        ...pointOptions((set, index) => {
          const run = groups[set]?.[index]?.run;
          return (
            run && {
              lines: [timeOf(run), whenOf(run), ...(run.commit ? [`commit ${run.commit.slice(0, 8)}`] : [])],
              onOpen: () => send({ kind: 'openRun', id: run.id }),
            }
          );
        }),
        scales: {
          x: axis('Run', {
            min: 0.5,
            max: runs.length + 0.5,
            grid: { display: false },
            ticks: { precision: 0 },
          }),
          y: axis(`Time (${unit})`, {
            grace: '10%',
            suggestedMin: middle * (1 - LEAST_SPAN / 2),
            suggestedMax: middle * (1 + LEAST_SPAN / 2),
          }),
        },
      },
    });
  });
}

function runRow(run: Kept, number: number, shownId: string | undefined): Content[] {
  const { id, isPinned } = run;
  const isShown = id === shownId;
  return [
    String(number),
    isShown
      ? html`<strong>${timeOf(run)}</strong>`
      : action(timeOf(run), 'Open this run', { kind: 'openRun', id }),
    whenOf(run),
    isShown
      ? link(
          'source',
          'From this run to the files as they are now',
          send.bind(undefined, { kind: 'diffSource', id }),
        )
      : diffLinks(id),
    isPinned
      ? action('Unpin', 'Compare with the previous run again', { kind: 'unpin' })
      : isSound(run) && action('Pin', 'Compare every run with this one, and keep it', { kind: 'pin', id }),
  ];
}

function remarks({ otherCount, otherPinned }: HistoryChart): Content {
  const sentences = [
    `Left out: ${plural(otherCount, 'run')} of another launch, mode or GPU.`,
    otherPinned && [
      ' The ',
      action('pinned run', 'Open it', { kind: 'openRun', id: otherPinned.id }),
      ' is among them. ',
      action('Unpin', 'Compare with the previous run again', { kind: 'unpin' }),
    ],
  ];
  return otherCount > 0 && html`<p class="muted">${sentences}</p>`;
}

/** The table has the latest runs, the pinned one and the one shown. */
export function historySection({ history }: Result, { historyChart }: View): Content {
  const { runs = [], notices = [] } = historyChart ?? {};
  const rows = runs.flatMap((run, i) =>
    i >= runs.length - LISTED_RUNS || run.isPinned || run.id === history?.id
      ? [runRow(run, i + 1, history?.id)]
      : [],
  );
  const problems = [
    ...(history?.problem ? [notice('warning', history.problem.cause, history.problem.remedy)] : []),
    ...notices.slice(0, LISTED_RUNS).map((text) => notice('warning', text)),
  ];
  const hint = [
    runs.length > 0 && plural(runs.length, 'run'),
    problems.length > 0 && plural(problems.length, 'warning'),
  ];
  return fold({ name: 'history', title: 'History', hint: hint.filter(Boolean).join(' · ') }, [
    noticeList(problems),
    runs.length > 1 && historyFigure(runs, history?.id),
    rows.length > 0 &&
      html`<div class="scrolls runs">${table(['Run', 'Time', 'When', 'Diff', 'Pin'], rows.reverse())}</div>`,
    historyChart && remarks(historyChart),
  ]);
}
