import { themeValue } from '../elements';

/** The classes of GPU work in their order, then the host's colours. trace.css repeats the first five. */
const BOX_COLOURS = [
  ...['charts-blue', 'charts-purple', 'charts-red', 'charts-yellow', 'charts-green'],
  ...['charts-blue', 'terminal-ansiCyan', 'charts-green', 'charts-purple', 'descriptionForeground'],
];

export interface Theme {
  readonly boxes: string[];
  /**
   * The opacities of boxes. Text stays legible on the strongest. `faint` is for a pixel that is hardly busy.
   */
  readonly opacity: Readonly<Record<'work' | 'host' | 'dimmed' | 'faint', number>>;
  readonly text: string;
  readonly muted: string;
  readonly background: string;
  readonly header: string;
  readonly line: string;
  readonly focus: string;
  readonly font: string;
}

export function readTheme(): Theme {
  const isHighContrast = themeValue('contrastBorder') !== '';
  return {
    boxes: BOX_COLOURS.map(themeValue),
    opacity: isHighContrast
      ? { work: 0.6, host: 0.55, dimmed: 0.22, faint: 0.22 }
      : { work: 0.6, host: 0.38, dimmed: 0.12, faint: 0.14 },
    text: themeValue('editor-foreground'),
    muted: themeValue('descriptionForeground'),
    background: themeValue('editor-background'),
    header: themeValue('editorWidget-background'),
    line: themeValue('panel-border'),
    focus: themeValue('focusBorder'),
    font: `11px ${themeValue('font-family')}`,
  };
}

/** Sizes a canvas to its box on the screen, clears it, and gives a context in CSS pixels. */
export function contextFor(
  canvas: HTMLCanvasElement,
  widthPx: number,
  heightPx: number,
): CanvasRenderingContext2D | null {
  const [width, height] = [widthPx, heightPx].map((size) => Math.round(size * devicePixelRatio)) as [
    number,
    number,
  ];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext('2d');
  context?.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context?.clearRect(0, 0, widthPx, heightPx);
  return context;
}
