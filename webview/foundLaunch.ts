import { hasNamelessType, namesInstance } from '../extension/core/compile/instances';
import type { PanelRequest, View } from '../extension/core/protocol/panel';
import type { Result, Setting } from '../extension/core/result/result';
import { plural } from '../extension/core/result/format';
import { button, link, textField } from './controls';
import { html, prose, type Content } from './elements';
import { fold } from './folds';
import { send } from './messaging';
import { sourceLink } from './notices';

/** The values that the user has given an inferred or captured launch, which a rerun keeps. */
export function changesOf({ inference, capture }: Result): string[] {
  return ((inference ?? capture)?.variables ?? [])
    .filter(({ isChanged }) => isChanged)
    .map(({ name, text }) => `${name}=${text}`);
}

/** The values being typed, which are kept when an update redraws the page. */
let typed: { createdAt: string; values: Map<string, string> } | undefined;

function variableForm(result: Result, variables: readonly Setting[], view: View): Content {
  const [{ createdAt, timing }, { mode }] = [result, view];
  if (typed?.createdAt !== createdAt) typed = { createdAt, values: new Map() };
  const { values } = typed;
  const rerun = (): void => {
    const set = variables.flatMap(({ name, text, isChanged }) => {
      const value = (values.get(name) ?? text).trim();
      return value !== '' && (isChanged || value !== text) ? [`${name}=${value}`] : [];
    });
    send({ kind: 'rerun', mode: timing?.mode ?? mode, tools: [], set } satisfies PanelRequest);
  };
  const fields = variables.map(({ name, text }, i) =>
    textField(`variable-${i}`, name, values.get(name) ?? text, (value) => values.set(name, value), rerun),
  );
  const buttons = [button('Run with these values', rerun), fullSizeButton(result, view)];
  return fields.length > 0 && html`<div class="actions variables">${fields}${buttons}</div>`;
}

/** Runs again with an offered size, if the grid leaves part of the GPU idle. */
export function fullSizeButton({ inference, timing }: Result, { mode }: View, id?: string): Content {
  const set = inference?.fullSize?.set;
  const rerun = (): void => send({ kind: 'rerun', mode: timing?.mode ?? mode, tools: [], set: set ?? [] });
  return set && button(`Fill the GPU: ${set.join(', ').replaceAll('=', ' = ')}`, rerun, 'secondary', id);
}

/** The instances of a template. Listing them takes a compile, so at first there may be only a button. */
export function instanceSection({ inference, timing }: Result, { address, mode }: View): Content {
  const { instance, instances, isInstanceAssumed } = inference ?? {};
  const choose = (chosen: string): void =>
    send({ kind: 'rerun', mode: timing?.mode ?? mode, tools: [], set: [], instance: chosen });
  if (!address || isInstanceAssumed) return false;
  const heading = { name: 'instances', title: 'Instances', hint: instance, isOpen: true };
  if (!instances)
    return (
      instance !== undefined &&
      fold(
        heading,
        button('List other instances', () => choose(instance)),
      )
    );
  const argumentsOf = (name: string): string => name.slice(name.indexOf('<'));
  const current =
    instances.find((each) => each === instance) ??
    instances.find(
      (each) => instance !== undefined && namesInstance(argumentsOf(instance), argumentsOf(each)),
    );
  const item = (each: string): Content => {
    const isFixed = each === current || hasNamelessType(each);
    const name = isFixed ? each : link(each, 'Run this instance', () => choose(each));
    return html`<li aria-current=${String(each === current)}>${name}</li>`;
  };
  return (
    instances.some((each) => each !== current) &&
    fold(
      heading,
      html`<ol class="instances">
        ${instances.map(item)}
      </ol>`,
    )
  );
}

function isFirstRun({ baseline, history }: Result, { historyChart }: View): boolean {
  const { runs = [], otherCount = 0 } = historyChart ?? {};
  return !baseline && otherCount === 0 && runs.every(({ id }) => id === history?.id);
}

export function inferenceSection(result: Result, view: View): Content {
  const { inference } = result;
  if (inference?.annotation === undefined) return false;
  const { annotation, site, assumptions } = inference;
  const items = assumptions.map((text) => html`<li>${prose(text)}</li>`);
  const title = plural(assumptions.length, 'assumption');
  return fold({ name: 'inference', title: 'Inferred launch', isOpen: true }, [
    site && html`<p class="muted lead-in">Worked out from the code that leads to ${sourceLink(site)}.</p>`,
    html`<pre>${annotation}</pre>`,
    view.address && variableForm(result, inference.variables, view),
    fold(
      // What the reader chose for one result says nothing about the next kernel's assumptions.
      { name: 'assumptions', title, isOpen: isFirstRun(result, view), only: result.createdAt },
      items.length > 0 &&
        html`<ul class="assumptions">
          ${items}
        </ul>`,
    ),
  ]);
}

export function captureSection(result: Result, view: View): Content {
  const { annotation, variables = [] } = result.capture ?? {};
  return (
    annotation !== undefined &&
    fold({ name: 'capture', title: 'Captured launch', isOpen: true }, [
      html`<pre>${annotation}</pre>`,
      view.address && variableForm(result, variables, view),
    ])
  );
}
