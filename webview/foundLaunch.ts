import type { PanelRequest, View } from '../extension/core/protocol/panel';
import type { Result, Setting } from '../extension/core/result/result';
import { button, textField } from './controls';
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

function variableForm({ createdAt, timing }: Result, variables: readonly Setting[], { mode }: View): Content {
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
    element('div', { class: 'actions variables' }, fields, button('Run with these values', rerun))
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
