// What the charts of points have in common.
import type { ChartConfiguration, ChartDataset, ChartOptions, Point } from 'chart.js';
import { themeValue } from './elements';

export type ScatterChart = ChartConfiguration<'scatter', Point[]>;
export type ScatterSet = ChartDataset<'scatter', Point[]>;

/** How far from a point the pointer may be. */
const REACH_PX = 8;

export interface Target {
  /** The tooltip's lines. The first is its title. */
  readonly lines: readonly string[];
  readonly onOpen?: (() => void) | undefined;
}

export function flawedLook(): Partial<ScatterSet> {
  const borderColor = themeValue('editorError-foreground');
  return {
    pointStyle: 'crossRot',
    pointRadius: 5,
    pointHoverRadius: 7,
    borderColor,
    borderWidth: 2,
    hoverBorderWidth: 2,
  };
}

/** Gives the point under the pointer a tooltip, and opens it on a click. */
export function pointOptions(
  targetAt: (set: number, point: number) => Target | undefined,
): ChartOptions<'scatter'> {
  type Hit = { datasetIndex: number; index: number } | undefined;
  const targetOf = (hit: Hit): Target | undefined => hit && targetAt(hit.datasetIndex, hit.index);
  return {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: 'nearest', axis: 'xy', intersect: true },
    elements: { point: { hitRadius: REACH_PX } },
    onHover: (_, [hit], { canvas }) => (canvas.style.cursor = targetOf(hit)?.onOpen ? 'pointer' : ''),
    onClick: (_, [hit]) => targetOf(hit)?.onOpen?.(),
    plugins: {
      tooltip: {
        displayColors: false,
        backgroundColor: themeValue('editorHoverWidget-background'),
        borderColor: themeValue('editorHoverWidget-border'),
        borderWidth: 1,
        cornerRadius: 3,
        titleColor: themeValue('foreground'),
        bodyColor: themeValue('foreground'),
        // Points may coincide, and a click opens the first.
        filter: (_, i) => i === 0,
        callbacks: {
          title: ([item]) => (item && targetAt(item.datasetIndex, item.dataIndex)?.lines[0]) ?? '',
          label: ({ datasetIndex, dataIndex }) => targetAt(datasetIndex, dataIndex)?.lines.slice(1) ?? [],
        },
      },
    },
  };
}
