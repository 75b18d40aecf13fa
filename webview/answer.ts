// The top of a result's page, which is read in a second.
import { wordOffer } from '../extension/core/capture/offers';
import type { View } from '../extension/core/protocol/panel';
import { capitalised, formatPercent } from '../extension/core/result/format';
import { checkBadge, glanceOf, type Badge, type Change, type Glance } from '../extension/core/result/glance';
import type { NextStep } from '../extension/core/result/nextStep';
import { checksOf, type Result, type Timing } from '../extension/core/result/result';
import { untimedLabel, wordResult } from '../extension/core/result/wording';
import { formatLimit, limitSentence } from '../extension/core/roofline/wording';
import { rerunOf } from './actions';
import { button } from './controls';
import { html, prose, unbroken, type Content } from './elements';
import { fullSizeButton } from './foundLaunch';
import { send } from './messaging';
import { errorCard, sourceLink } from './notices';
import { pathBeside } from './offersSection';

/** Each tone has a shape as well as a colour. */
const ICONS: Record<Badge['tone'] | 'faster' | 'slower', string> = {
  good: 'M3 8.5l3.5 3.5L13 4.5',
  bad: 'M4 4l8 8M12 4l-8 8',
  doubtful: 'M8 3v6.5M8 13h.01',
  neutral: 'M4.5 8h7',
  pending: 'M8 2.5A5.5 5.5 0 1 1 2.5 8',
  faster: 'M8 2.5v11M3.5 9L8 13.5 12.5 9',
  slower: 'M8 13.5v-11M3.5 7L8 2.5 12.5 7',
};

const icon = (name: keyof typeof ICONS): Content =>
  html`<svg viewBox="0 0 16 16" aria-hidden="true"><path d=${ICONS[name]} /></svg>`;

function badgeList(badges: readonly Badge[]): Content {
  const items = badges.map(
    ({ text, tone, detail }) =>
      html`<li class="badge ${tone}" title=${detail ?? false}>${icon(tone)}${text}</li>`,
  );
  return (
    items.length > 0 &&
    html`<ul class="badges">
      ${items}
    </ul>`
  );
}

function changeLine({ amount, against, direction, tone }: Change): Content {
  return html`<p class="change ${tone}">
    <strong>${direction && icon(direction)}${amount}</strong> <span class="muted">${unbroken(against)}</span>
  </p>`;
}

/** The bar ends at the limit. A share beyond that fills it, and is shown as doubtful. */
function limitBar({ limit, rates }: Glance): Content {
  const speeds = rates.length > 0 && html`<p class="rates muted">${unbroken(rates.join(' · '))}</p>`;
  if (!limit) return speeds && html`<div class="limit">${speeds}</div>`;
  const { share, of } = limit;
  // The property goes through the DOM, where the page's content security policy forbids the attribute.
  return html`<div class="limit ${share > 1 ? 'doubtful' : ''}">
    <p class="limit-share"><strong>${formatPercent(share)}</strong> ${unbroken(of)}</p>
    <div class="track" aria-hidden="true"><div .style=${`width: ${100 * Math.min(share, 1)}%`}></div></div>
    ${speeds}
  </div>`;
}

function stepButton({ kind, message }: NextStep, result: Result, view: View): Content {
  const [offer] = result.offers ?? [];
  const id = 'button-next-step';
  if (kind === 'profile')
    return button('Profile', () => send(rerunOf(result, view, { profile: true })), 'secondary', id);
  if (kind === 'offer' && offer) {
    const take = (): void => send({ kind: 'offer', index: 0, choosesLaunch: false });
    return button(wordOffer(offer, (path) => path).action, take, 'secondary', id);
  }
  const isSmallGrid = result.warnings.some((each) => each.kind === 'small-grid' && each.message === message);
  return isSmallGrid && fullSizeButton(result, view, id);
}

function stepCard(step: NextStep, result: Result, view: View): Content {
  const { kind, message, remedy, place } = step;
  const [offer] = kind === 'offer' ? (result.offers ?? []) : [];
  const code = offer ? wordOffer(offer, (path) => pathBeside(result.file, path)).shown : step.code;
  const action = view.address && stepButton(step, result, view);
  return html`<section
    class="card next-step ${kind === 'warning' || kind === 'problem' ? 'warning' : ''}"
    aria-label="Next step"
  >
    <p class="card-title"><strong>Next step</strong> ${place && sourceLink(place)}</p>
    ${code !== undefined && html`<p class="code quoted" title=${code}>${code}</p>`}
    <p>${prose(message)}</p>
    ${remedy !== undefined && html`<p class="remedy">${prose(remedy)}</p>`}
    ${action && html`<div class="actions">${action}</div>`}
  </section>`;
}

/** Errors have a card of their own, above the time. */
export function timedAnswer(result: Result, timing: Timing, view: View, step: NextStep | undefined): Content {
  const glance = glanceOf(result, timing, step);
  const { time, conditions, flaw, changes, badges, caveats } = glance;
  const unit = time.lastIndexOf(' ');
  const verdict: Change[] = flaw
    ? [{ amount: capitalised(flaw), against: 'so this time does not count', tone: 'bad' }]
    : [];
  const isStepShown = step && !['error', 'finding', 'mismatch'].includes(step.kind);
  return html`${errorCard(result)}
    <section class="answer" aria-label="Answer">
      <div class="lead">
        <div>
          <p class="time ${flaw ? 'void' : ''}">${time.slice(0, unit)}<span>${time.slice(unit)}</span></p>
          <p class="muted conditions">${unbroken(conditions)}</p>
        </div>
        <div class="changes-in-time">${[...verdict, ...changes].map(changeLine)}</div>
      </div>
      ${limitBar(glance)} ${badgeList(badges)}
      ${caveats.length > 0 && html`<p class="caveats doubtful">${icon('doubtful')}<span>${prose(caveats.join(' '))}</span></p>`}
    </section>
    ${isStepShown && stepCard(step, result, view)}`;
}

/** What the compiler and the GPU's peaks say of a kernel that has not run. */
function compiledFigures({ resources, roofline, environment, inference }: Result): Content {
  if (!resources) return false;
  const { registers, occupancy } = resources;
  const figures: [string, string | undefined][] = [
    ['Compiles for', environment.compiler?.arch],
    ['Registers', String(registers)],
    ['Occupancy', occupancy && formatPercent(occupancy.fraction)],
    ['Needs at least', roofline?.limitUs === undefined ? undefined : formatLimit(roofline.limitUs)],
  ];
  const terms = figures.map(
    ([label, value]) =>
      value !== undefined &&
      html`<div>
        <dt>${label}</dt>
        <dd>${value}</dd>
      </div>`,
  );
  const limit = roofline && limitSentence(roofline);
  return [
    inference?.instance !== undefined && html`<p class="code">${inference.instance}</p>`,
    html`<dl class="quantiles main compiled">${terms}</dl>`,
    limit !== undefined && html`<p class="muted">${prose(limit)}</p>`,
  ];
}

export function untimedAnswer(result: Result, view: View): Content {
  const { problem, status, inference } = result;
  const { tone } = wordResult(result);
  const checks =
    status === 'failed'
      ? checksOf(result).filter(({ verdict }) => verdict === 'errors' || verdict === 'pending')
      : [];
  // The cause of a compile error quotes the first error, which stands above it.
  const isRepeated =
    problem?.kind === 'compile' &&
    result.diagnostics.some(
      ({ severity, message }) => severity === 'error' && problem.cause.includes(message),
    );
  const reason = status === 'not-timed' ? inference?.reason : undefined;
  const setup =
    view.address && problem?.kind === 'machine' && button('Check setup', () => send({ kind: 'checkSetup' }));
  return html`<section class="answer" aria-label="Answer">
    <p class="outcome ${tone}">${tone !== 'neutral' && icon(tone)}${capitalised(untimedLabel(result))}</p>
    ${errorCard(result)}
    ${problem && html`<p>${!isRepeated && prose(problem.cause)} <span class="muted">${prose(problem.remedy)}</span></p>`}
    ${reason !== undefined && html`<p>No launch could be inferred. ${prose(reason)}</p>`}
    ${setup && html`<div class="actions">${setup}</div>`} ${status === 'not-timed' && compiledFigures(result)}
    ${badgeList(checks.map(checkBadge))}
  </section>`;
}
