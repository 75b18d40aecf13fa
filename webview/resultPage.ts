import { FORMS } from '../extension/core/assembly/listing';
import { stateTexts } from '../extension/core/gpu/clocks';
import type { PanelRequest, View } from '../extension/core/protocol/panel';
import { intervalText, quantileRows } from '../extension/core/result/details';
import { isExplainedInLog } from '../extension/core/result/failure';
import { formatBytes, formatTime } from '../extension/core/result/format';
import { MODES, type Launch, type Result, type Timing } from '../extension/core/result/result';
import { sectionsOf, type Section } from '../extension/core/result/sections';
import { whyStale } from '../extension/core/result/staleness';
import { flawOf, wordResult } from '../extension/core/result/wording';
import { baselineSection } from './baselineSection';
import { figureTable, kernelsContent } from './callSections';
import { histogramFigure, samplesFigure } from './charts';
import { button, checkbox, dropdown, link, tabs } from './controls';
import { element, factList, prose, section, table, unbroken, type Content } from './elements';
import { send } from './messaging';
import { captureSection, changesOf, inferenceSection, instanceSection } from './foundLaunch';
import { historySection } from './historySection';
import { lineNotesContent, lineTableContent } from './lineSections';
import { errorSections, sourceLink, warningSection } from './notices';
import { offersSection } from './offersSection';
import { profileSection } from './profileSection';
import { referenceContent } from './referenceSection';
import { rooflineContent } from './rooflineSection';
import { loadTrace } from './trace/loading';

const MAIN_QUANTILES = ['p20', 'p50', 'p80'];

function requestButton(label: string, request: PanelRequest, appearance?: 'primary'): HTMLElement {
  return button(label, send.bind(undefined, request), appearance);
}

function actions(result: Result, view: View): Content {
  const { address, runsOnSave = false } = view;
  const { timing, problem, suggestion, memcheck } = result;
  const mode = timing?.mode ?? view.mode;
  const set = changesOf(result);
  const rerun = address && [
    (suggestion ?? result.inference ?? result.capture?.annotation) !== undefined &&
      requestButton(
        'Edit Launch',
        { kind: 'editLaunch' },
        suggestion === undefined || result.offers ? undefined : 'primary',
      ),
    (suggestion ?? result.inference ?? result.capture) !== undefined &&
      requestButton(result.capture ? 'Capture again' : 'Capture from Program', { kind: 'capture' }),
    result.capture && requestButton('Choose Launch…', { kind: 'chooseLaunch' }),
    // Offer this after a capture that failed, or that took the wrong launch.
    (result.launch?.origin === 'captured' ||
      (problem &&
        !result.launch &&
        !result.inference &&
        result.diagnostics.length === 0 &&
        ['needs-launch', 'compile'].includes(problem.kind))) &&
      requestButton('Capture another…', { kind: 'captureOther' }),
    requestButton(
      'Run again',
      { kind: 'rerun', mode, tools: [], set },
      suggestion === undefined && (timing ?? !result.offers) ? 'primary' : undefined,
    ),
    timing &&
      mode && [
        dropdown('Mode', MODES, mode, (chosen) => {
          send({ kind: 'rerun', mode: chosen, tools: [], set });
        }),
        requestButton('Compare…', { kind: 'compare' }),
        hasBinary(result) && requestButton('Profile', { kind: 'rerun', mode, set, tools: [], profile: true }),
        requestButton('Run all checks', {
          kind: 'rerun',
          mode,
          set,
          tools: ['memcheck', 'racecheck', 'initcheck', 'synccheck'],
        }),
      ],
    [problem, memcheck.problem].some((any) => any?.kind === 'machine') &&
      requestButton('Check setup', { kind: 'checkSetup' }),
    (memcheck.verdict === 'inconclusive' ||
      [problem, memcheck.problem, result.call?.profileProblem].some((any) => any && isExplainedInLog(any))) &&
      requestButton('Show log', { kind: 'showLog' }),
    (result.resources ?? result.call) && requestButton('Save…', { kind: 'save' }),
    hasBinary(result) && FORMS.map((form) => requestButton(form.toUpperCase(), { kind: 'assembly', form })),
    checkbox('Benchmark on save', runsOnSave, send.bind(undefined, { kind: 'toggleOnSave' })),
  ];
  return rerun && element('div', { class: 'actions' }, rerun);
}

/** Below the timer's resolution the quantiles are only its noise, so they are left out. */
function distribution(result: Result, timing: Timing): Content {
  const flaw = flawOf(result);
  const reference = result.reference?.timing;
  const referenceUs = flaw || reference?.belowUs !== undefined ? undefined : reference?.medianUs;
  const state = Object.values(stateTexts(result.environment)).filter(Boolean).join(' · ');
  const figures = (main: boolean): Content =>
    quantileRows(timing)
      .filter(([label]) => MAIN_QUANTILES.includes(label) === main)
      .map(([label, value]) =>
        element('div', { class: label }, element('dt', {}, label), element('dd', {}, value)),
      );
  return section(
    'Distribution',
    flaw !== undefined && element('p', { class: 'flaw' }, `✗ These times do not count: ${flaw}.`),
    timing.belowUs === undefined && [
      element('dl', { class: `quantiles main${flaw ? ' flawed' : ''}` }, figures(true)),
      element('dl', { class: 'quantiles' }, figures(false)),
      element(
        'p',
        { class: 'muted interval' },
        unbroken(`The median's 95% interval: ${intervalText(timing)}`),
      ),
      timing.isBetweenSteps === true &&
        element(
          'p',
          { class: 'muted' },
          unbroken(
            `This GPU's timer steps by ${formatTime(timing.resolutionUs)}, so the samples fall on either side of the time.`,
          ),
        ),
    ],
    element('div', { class: 'figures' }, histogramFigure(timing, referenceUs), samplesFigure(timing)),
    state !== '' && element('p', { class: 'muted gpu-state' }, unbroken(state)),
  );
}

function argumentTable({ arguments: args }: Launch): Content {
  const code = (text: string): Content => element('span', { class: 'code' }, text);
  const rows = args.map(({ name, type, value, sizeBytes }) => [
    code(name),
    code(type),
    code(value),
    sizeBytes === undefined ? '' : formatBytes(sizeBytes),
  ]);
  return (
    rows.length > 0 &&
    element('div', { class: 'scrolls arguments' }, table(['Name', 'Type', 'Value', 'Size'], rows))
  );
}

let recorded: { path: string; holder: HTMLElement } | undefined;

/** The trace's element is reused while the result's other parts change, which keeps its zoom. */
function traceSection({ trace }: Result): Content {
  if (trace?.problem)
    return section(
      'Trace',
      element('p', { class: 'notice warning' }, prose(`${trace.problem.cause} ${trace.problem.remedy}`)),
    );
  if (trace?.path === undefined) return false;
  if (recorded?.path !== trace.path) recorded = { path: trace.path, holder: loadTrace() };
  const note = `${trace.launches ?? 0} launches back to back, with a warm cache and no floor subtracted. `;
  return section(
    'Trace',
    element(
      'p',
      { class: 'muted' },
      note,
      link('Save trace…', trace.path, send.bind(undefined, { kind: 'saveTrace' })),
    ),
    recorded.holder,
  );
}

/** The sections that show more than their rows and their table. */
const SPECIAL_CONTENT: Record<string, (section: Section, result: Result) => Content> = {
  reference: referenceContent,
  kernels: kernelsContent,
  roofline: rooflineContent,
  'costliest-lines': lineNotesContent,
  'line-counts': lineTableContent,
};

function plainContent({ code, site, rows = [], table }: Section): Content {
  const parts = [
    code !== undefined && element('pre', {}, code),
    site && element('p', { class: 'muted' }, 'Captured at ', sourceLink(site), '.'),
    factList(rows),
    table && figureTable(table),
  ];
  return parts.some(Boolean) && parts;
}

const contentOf = (shown: Section, result: Result): Content =>
  (SPECIAL_CONTENT[shown.name] ?? plainContent)(shown, result);

/** Resources that only the profiler has reported come without a binary to show or to profile. */
const hasBinary = ({ resources }: Result): boolean => resources?.staticSharedBytes !== undefined;

/** Without a time, the resources take the distribution's place. */
const isResources = ({ name }: Section): boolean => name === 'resources';

/** What is said about lines follows the profile, near the top. */
const isAboutLines = ({ lineNotes, lineTable }: Section): boolean => (lineNotes ?? lineTable) !== undefined;

export function resultPage(result: Result, view: View): Content {
  const { timing, launch, suggestion } = result;
  const { title, headline, tone } = wordResult(result);
  const { gpu, node } = result.environment;
  const keptIn = view.savedIn ?? (view.isFromHistory ? 'from the history' : undefined);
  const saved = keptIn === undefined ? [] : [`${keptIn}, ${new Date(result.createdAt).toLocaleString()}`];
  const origin = [...(timing ? [[gpu?.name, node].filter(Boolean).join(' on ')] : []), ...saved].map(
    (part) => ` · ${part}`,
  );
  const sections = sectionsOf(result);
  const shown = (each: Section): Content => section(each.title, contentOf(each, result));
  return [
    element(
      'header',
      {},
      element('h1', {}, title),
      element('span', { class: 'muted' }, sourceLink(result), origin),
    ),
    view.stale &&
      !view.progress &&
      element('p', { class: 'stale-note' }, `Stale: ${whyStale(result)} since this result.`),
    element('p', { class: `headline ${tone}` }, prose(headline)),
    !timing && offersSection(result, view),
    suggestion !== undefined &&
      result.inference?.annotation === undefined && [
        element(
          'p',
          { class: 'muted' },
          `${result.offers ? 'Or start' : 'Start'} from this, and correct the sizes:`,
        ),
        element('pre', {}, suggestion),
      ],
    actions(result, view),
    inferenceSection(result, view),
    timing && offersSection(result, view),
    instanceSection(result, view),
    captureSection(result, view),
    errorSections(result),
    warningSection(result),
    profileSection(result),
    sections.filter((each) => !each.isDetail && isAboutLines(each)).map(shown),
    traceSection(result),
    baselineSection(result, view),
    timing ? distribution(result, timing) : sections.filter(isResources).map(shown),
    historySection(result, view),
    sections.filter((each) => !each.isDetail && !isResources(each) && !isAboutLines(each)).map(shown),
    tabs('Details', {
      // These keys fix the order of the tabs: resources, arguments, then the other details.
      Resources: undefined,
      Arguments: launch && argumentTable(launch),
      ...Object.fromEntries(
        sections.filter(({ isDetail }) => isDetail).map((each) => [each.title, contentOf(each, result)]),
      ),
    }),
  ];
}
