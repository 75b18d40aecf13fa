import { hasNamelessType, namesInstance } from '../extension/core/compile/instances';
import type { PanelRequest, View } from '../extension/core/protocol/panel';
import type { Result, Setting } from '../extension/core/result/result';
import { button, link, textField } from './controls';
import { element, prose, section, type Content } from './elements';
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
  return (
    fields.length > 0 &&
    element(
      'div',
      { class: 'actions variables' },
      fields,
      button('Run with these values', rerun),
      fullSizeButton(result, view),
    )
  );
}

/** Runs again with an offered size, if the grid leaves part of the GPU idle. */
function fullSizeButton({ inference, timing }: Result, { mode }: View): Content {
  const set = inference?.fullSize?.set;
  const rerun = (): void => send({ kind: 'rerun', mode: timing?.mode ?? mode, tools: [], set: set ?? [] });
  return set && button(`Fill the GPU: ${set.join(', ').replaceAll('=', ' = ')}`, rerun);
}

/** The instances of a template. Listing them takes a compile, so at first there may be only a button. */
export function instanceSection({ inference, timing }: Result, { address, mode }: View): Content {
  const { instance, instances, isInstanceAssumed } = inference ?? {};
  const choose = (chosen: string): void =>
    send({ kind: 'rerun', mode: timing?.mode ?? mode, tools: [], set: [], instance: chosen });
  if (!address || isInstanceAssumed) return false;
  if (!instances)
    return (
      instance !== undefined &&
      section(
        'Instances',
        element(
          'div',
          { class: 'actions' },
          button('List other instances', () => choose(instance)),
        ),
      )
    );
  const argumentsOf = (name: string): string => name.slice(name.indexOf('<'));
  const current =
    instances.find((each) => each === instance) ??
    instances.find(
      (each) => instance !== undefined && namesInstance(argumentsOf(instance), argumentsOf(each)),
    );
  const item = (each: string): Content =>
    element(
      'li',
      each === current ? { class: 'current', 'aria-current': 'true' } : {},
      each === current || hasNamelessType(each) ? each : link(each, 'Run this instance', () => choose(each)),
    );
  return (
    instances.some((each) => each !== current) &&
    section('Instances', element('ol', { class: 'instances' }, instances.map(item)))
  );
}

export function inferenceSection(result: Result, view: View): Content {
  const { inference } = result;
  if (inference?.annotation === undefined) return false;
  const { annotation, site, assumptions } = inference;
  return section(
    'Inferred launch',
    site &&
      element('p', { class: 'muted' }, 'Worked out from the code that leads to ', sourceLink(site), '.'),
    element('pre', {}, annotation),
    assumptions.length > 0 &&
      element(
        'ul',
        { class: 'assumptions' },
        assumptions.map((text) => element('li', {}, prose(text))),
      ),
    view.address && variableForm(result, inference.variables, view),
  );
}

export function captureSection(result: Result, view: View): Content {
  const { annotation, variables = [] } = result.capture ?? {};
  return (
    annotation !== undefined &&
    section(
      'Captured launch',
      element('pre', {}, annotation),
      view.address && variableForm(result, variables, view),
    )
  );
}
