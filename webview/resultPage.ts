import './result.css';
import type { View } from '../extension/core/protocol/panel';
import { formatBytes, formatPercent, plural } from '../extension/core/result/format';
import { nextStepOf } from '../extension/core/result/nextStep';
import type { Launch, Result } from '../extension/core/result/result';
import { sectionsOf, type Section } from '../extension/core/result/sections';
import { whyStale } from '../extension/core/result/staleness';
import { wordResult } from '../extension/core/result/wording';
import { formatLimit } from '../extension/core/roofline/wording';
import { actions } from './actions';
import { timedAnswer, untimedAnswer } from './answer';
import { baselineSection } from './baselineSection';
import { figureTable, kernelsContent } from './callSections';
import { link } from './controls';
import { distribution } from './distribution';
import { factList, html, keyed, prose, section, table, type Content } from './elements';
import { fold } from './folds';
import { captureSection, inferenceSection, instanceSection } from './foundLaunch';
import { historySection } from './historySection';
import { lineNotesContent, lineTableContent } from './lineSections';
import { send } from './messaging';
import { guessedFindings, sourceLink, warningSection } from './notices';
import { offersSection } from './offersSection';
import { profileSection } from './profileSection';
import { referenceContent } from './referenceSection';
import { rooflineContent } from './rooflineSection';
import { loadTrace } from './trace/loading';

function argumentTable({ arguments: args }: Launch): Content {
  const code = (text: string): Content => html`<span class="code">${text}</span>`;
  const rows = args.map(({ name, type, value, sizeBytes }) => [
    code(name),
    code(type),
    code(value),
    sizeBytes === undefined ? '' : formatBytes(sizeBytes),
  ]);
  return (
    rows.length > 0 &&
    html`<div class="scrolls arguments">${table(['Name', 'Type', 'Value', 'Size'], rows)}</div>`
  );
}

let recorded: { path: string; holder: HTMLElement } | undefined;

/** The trace's element is reused while the result's other parts change, which keeps its zoom. */
function traceSection({ trace }: Result): Content {
  if (trace?.problem)
    return section(
      'Trace',
      html`<p class="notice warning">${prose(`${trace.problem.cause} ${trace.problem.remedy}`)}</p>`,
    );
  if (trace?.path === undefined) return false;
  if (recorded?.path !== trace.path) recorded = { path: trace.path, holder: loadTrace() };
  const note = `${trace.launches ?? 0} launches back to back, with a warm cache and no floor subtracted.`;
  const save = link('Save trace…', trace.path, () => send({ kind: 'saveTrace' }));
  return section('Trace', html`<p class="muted">${note} ${save}</p>`, recorded.holder);
}

function plainContent({ code, site, rows = [], table }: Section): Content {
  return [
    code !== undefined && html`<pre>${code}</pre>`,
    site && html`<p class="muted">Captured at ${sourceLink(site)}.</p>`,
    factList(rows),
    table && figureTable(table),
  ];
}

/** The sections that show more than their rows and their table. */
const SPECIAL_CONTENT: Record<string, (section: Section, result: Result) => Content> = {
  reference: referenceContent,
  kernels: kernelsContent,
  roofline: rooflineContent,
  'costliest-lines': lineNotesContent,
  'line-counts': lineTableContent,
  launch: (shown, { launch }) => [plainContent(shown), launch && argumentTable(launch)],
};

/** What a folded section says beside its title. */
function hintOf({ name, code, lineNotes, table }: Section, result: Result): string | undefined {
  const { reference, resources, timing, environment, call, roofline } = result;
  const occupancy = resources?.occupancy ? ` · ${formatPercent(resources.occupancy.fraction)} occupancy` : '';
  const hints: Record<string, string | undefined> = {
    'costliest-lines': lineNotes?.map(({ brief }) => brief).join(' · '),
    reference: reference?.name,
    kernels: call?.kernels && String(call.kernels.length),
    roofline: roofline?.limitUs === undefined ? undefined : `needs at least ${formatLimit(roofline.limitUs)}`,
    resources: resources && plural(resources.registers, 'register') + occupancy,
    method: timing && `${timing.mode} · ${plural(timing.samplesUs.length, 'sample')}`,
    machine: environment.gpu?.name,
  };
  return hints[name] ?? code ?? (table && String(table.rows.length));
}

function header(result: Result, view: View): Content {
  const { gpu, node } = result.environment;
  const keptIn = view.savedIn ?? (view.isFromHistory ? 'from the history' : undefined);
  const origin = [
    result.timing && [gpu?.name, node].filter(Boolean).join(' on '),
    keptIn !== undefined && `${keptIn}, ${new Date(result.createdAt).toLocaleString()}`,
    view.runsOnSave && 'runs on save',
  ].map((part) => (part ? ` · ${part}` : ''));
  return html`<header class="result-header">
    <h1>${wordResult(result).title}</h1>
    ${actions(result, view)}
    <span class="origin muted">${sourceLink(result)}${origin}</span>
  </header>`;
}

function suggestionSection({ suggestion, inference, offers }: Result): Content {
  return (
    suggestion !== undefined &&
    inference?.annotation === undefined &&
    section(
      `${offers ? 'Or start' : 'Start'} from this, and correct the sizes`,
      html`<pre>${suggestion}</pre>`,
    )
  );
}

/** The answer comes first, then what was asked for with this run, and then the folds. */
export function resultPage(result: Result, view: View): Content {
  const { timing, profile, call } = result;
  const step = timing && nextStepOf(result);
  const sections = sectionsOf(result);
  const contentOf = (each: Section): Content => (SPECIAL_CONTENT[each.name] ?? plainContent)(each, result);
  const isAsked = ({ name }: Section): boolean => profile !== undefined && name === 'costliest-lines';
  const folds = (chosen: (each: Section) => boolean): Content => {
    const folded = (each: Section): Content => {
      const { name, title, isDetail } = each;
      const isOpen = isDetail === false || (name === 'kernels' && !call?.isLaunch);
      return fold({ name, title, hint: hintOf(each, result), isOpen }, contentOf(each));
    };
    return keyed(
      sections.filter((each) => chosen(each) && !isAsked(each)),
      ({ name }) => name,
      folded,
    );
  };
  const isEarly = ({ name }: Section): boolean => ['costliest-lines', 'kernels', 'roofline'].includes(name);
  const headline = prose(wordResult(result).headline);
  return html`${header(result, view)}
    <p class="headline spoken" role="status">${headline}</p>
    ${view.stale && !view.progress && html`<p class="stale-note">Stale: ${whyStale(result)} since this result.</p>`}
    <div class="result">
      ${timing ? timedAnswer(result, timing, view, step) : untimedAnswer(result, view)}
      ${guessedFindings(result)} ${!timing && offersSection(result, view)} ${suggestionSection(result)}
      ${profileSection(result)}
      ${sections.filter(isAsked).map((each) => section(each.title, contentOf(each)))} ${traceSection(result)}
      ${timing && distribution(result, timing)}
      <div class="folds">
        ${warningSection(result, step)} ${inferenceSection(result, view)}
        ${timing && offersSection(result, view)} ${instanceSection(result, view)}
        ${captureSection(result, view)} ${folds(isEarly)} ${baselineSection(result, view)}
        ${historySection(result, view)} ${folds((each) => !isEarly(each))}
      </div>
    </div>`;
}
