import type { Details } from '../../extension/core/protocol/trace';
import { plural } from '../../extension/core/result/format';
import type { RowAddress } from '../../extension/core/trace/operators/table';
import { link } from '../controls';
import { addContent, element, factList, termList, type Content } from '../elements';
import { ask } from './client';

const HELP =
  'Click an event for its details. Drag to pan, pinch or Ctrl+wheel to zoom, Shift+drag to select a range. ' +
  'Arrows move between events, Enter zooms to one, Escape backs out, and M selects its range. W and S zoom, A and D pan, and F folds a track.';

const BENCHMARK_THIS = 'Benchmark this';

export function benchmarkLink({ device, group }: RowAddress): Content {
  const open = (): void => void ask({ kind: 'benchmark', device, group });
  return link(BENCHMARK_THIS, 'Open a file that benchmarks this operator', open);
}

export function captureLink(
  { name, slice }: { name: string; slice?: number },
  label = BENCHMARK_THIS,
): Content {
  return link(
    label,
    'Capture a launch of this kernel from your program',
    () => void ask({ kind: 'capture', name, slice }),
  );
}

/** Links to a kernel's source and to its capture, which appear if the workspace has it. */
export function addSourceLinks(
  targets: readonly { name: string; slice?: number; holder: HTMLElement }[],
): void {
  const reveal = (name: string) => (): void => void ask({ kind: 'reveal', name });
  void ask({ kind: 'locate', names: targets.map(({ name }) => name) }).then((found) => {
    for (const [i, target] of targets.entries())
      if (found[i])
        addContent(
          target.holder,
          ' ',
          link('source', 'Go to its source', reveal(target.name)),
          ' · ',
          captureLink(target),
        );
  });
}

export function detailsContent(
  details: Details | undefined,
  hasArguments: boolean,
  select: (slice: number) => void,
): Content {
  if (!details) return element('p', { class: 'muted' }, HELP);
  const { slice, name, fullName, facts, related, moreRelated } = details;
  const title = element('h2', { role: 'status' }, name);
  const argumentList = element('div');
  if (details.isWork) addSourceLinks([{ name: fullName, slice, holder: title }]);
  if (hasArguments) {
    // Wait briefly, so that stepping through a gzipped trace with the keys does not unpack it at each step.
    setTimeout(() => {
      if (argumentList.isConnected)
        void ask({ kind: 'arguments', slice }).then((rows) =>
          argumentList.append(element('div', {}, factList(rows))),
        );
    }, 120);
  }
  const rows = [
    ...facts,
    ...(details.benchmark ? [['Its operator', benchmarkLink(details.benchmark)] as const] : []),
    ...related.map(
      (other) => [other.relation, link(other.name, 'Select it', () => select(other.slice))] as const,
    ),
    ...(moreRelated > 0 ? [['…', plural(moreRelated, 'more linked event')] as const] : []),
  ];
  return [
    title,
    fullName !== name &&
      element(
        'details',
        {},
        element('summary', {}, 'Full name'),
        element('span', { class: 'code' }, fullName),
      ),
    element('div', { class: 'columns' }, element('div', {}, termList(rows)), argumentList),
  ];
}
