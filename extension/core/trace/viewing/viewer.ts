import type { Chart, Outline, QueryOf, SearchTerms, TraceAnswers } from '../../protocol/trace';
import { Failure } from '../../result/failure';
import { Intervals } from '../analysis/intervals';
import { rowsForPage } from '../analysis/kernelRows';
import { Summariser } from '../analysis/summary';
import { memoise, type Layout, type Trace } from '../model';
import type { BenchmarkPlan } from '../operators/benchmark/plan';
import { tableForPage } from '../operators/pageTable';
import { OperatorTables, type RowAddress } from '../operators/table';
import { arrowsIn, linksOf } from './arrows';
import { boxesOf } from './boxes';
import { nodeDetails, sliceDetails } from './details';
import { Labels } from './labels';
import { merge, type Merged } from './merged';
import { neighbour } from './navigation';
import { findMatch, matchesOf, type Matches } from './search';

const OVERVIEW_PARTS = 600;
const MAX_OVERVIEW_THREADS = 64;

/** Remembers the latest result, since a page asks about one thing many times in a row. */
function latest<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  let last: { text: string; value: Value } | undefined;
  return (key) => {
    const text = JSON.stringify(key);
    if (last?.text !== text) last = { text, value: compute(key) };
    return last.value;
  };
}

/** Answers a page's questions about one trace. */
export class Viewer {
  private readonly summariser: Summariser;
  private readonly operators: OperatorTables;
  private readonly labels: Labels;
  private readonly merged = latest(({ kind, selection }: Chart): Merged =>
    merge(this.trace, kind === 'gpu' ? 'gpu' : 'host', selection),
  );
  private readonly matches = latest(([chart, terms]: [Chart, SearchTerms]) =>
    matchesOf(this.trace, this.labels, this.layoutOf(chart), chart, terms),
  );
  private readonly wholeRows = memoise((device) => this.operators.of(device).rows);
  private readonly links = latest((slice: number) => linksOf(this.trace, slice));

  constructor(readonly trace: Trace) {
    this.summariser = new Summariser(trace);
    this.operators = new OperatorTables(trace);
    this.labels = new Labels(trace);
  }

  outline(): Outline {
    const { trace } = this;
    const { events, warnings, steps, endUs, whyNoWork, devices, tracks } = trace;
    const allThreads = tracks.filter(({ kind }) => kind === 'host');
    const threads = allThreads.slice(0, MAX_OVERVIEW_THREADS);
    const lists =
      devices.length > 0 ? devices.map(({ work }) => work) : threads.flatMap(({ rows }) => rows.slice(0, 1));
    const shares = lists.map((slices) =>
      Intervals.of(trace, slices).shares({ startUs: 0, endUs }, OVERVIEW_PARTS),
    );
    const overview = Array.from({ length: OVERVIEW_PARTS }, (_, i) =>
      shares.reduce((sum, own) => sum + (own[i] ?? 0) / shares.length, 0),
    );
    const hasGpu = devices.length > 0;
    const moreThreads = hasGpu ? 0 : allThreads.length - threads.length;
    return { events, warnings, steps, endUs, whyNoWork, overview, moreThreads, hasGpu };
  }

  summary({ selection }: QueryOf<'summary'>): TraceAnswers['summary'] {
    return this.summariser.summarise(selection).map((device, i) => ({
      ...device,
      kernels: rowsForPage(device.kernels),
      operators: tableForPage(this.trace, this.operators, this.operators.of(i, selection)),
    }));
  }

  /** The benchmark states the operator's mean time in the whole trace. */
  benchmark({ device, group }: RowAddress): BenchmarkPlan {
    const row = this.trace.devices[device] && this.wholeRows(device).find((own) => own.group === group);
    if (!row) throw new Failure('input', 'The trace no longer has that operator.', 'Choose it again.');
    return this.operators.planOf(row);
  }

  tracks({ chart }: QueryOf<'tracks'>): TraceAnswers['tracks'] {
    const { tracks, endUs, startUs } = this.layoutOf(chart);
    return {
      endUs,
      sliceCount: startUs.length,
      tracks: tracks.map(({ group, label, kind, rows, counter }) => ({
        group,
        label,
        kind,
        rows: counter ? 1 : rows.length,
      })),
    };
  }

  slices(query: QueryOf<'slices'>): TraceAnswers['slices'] {
    const { chart, search, selected, range } = query;
    const boxes = boxesOf(
      this.layoutOf(chart),
      query,
      this.labels,
      search ? this.matchesFor(query) : undefined,
    );
    if (chart.kind !== 'timeline') return { ...boxes, arrows: [], moreArrows: 0 };
    return { ...boxes, ...arrowsIn(this.trace, range, selected === undefined ? [] : this.links(selected)) };
  }

  find(query: QueryOf<'find'>): TraceAnswers['find'] {
    return findMatch(this.layoutOf(query.chart), this.matchesFor(query), query.after, query.backwards);
  }

  details({ chart, slice: given, move }: QueryOf<'details'>): TraceAnswers['details'] {
    const slice = move ? neighbour(this.layoutOf(chart), given, move) : given;
    if (chart.kind !== 'timeline') return nodeDetails(this.merged(chart), this.labels, slice, chart.kind);
    const details = sliceDetails(this.trace, this.labels, slice, this.links(slice));
    const row = details.isWork ? this.operators.addressOf(slice) : undefined;
    return row && this.benchmark(row).kind !== 'none' ? { ...details, benchmark: row } : details;
  }

  private matchesFor({ chart, search, exact, within }: QueryOf<'slices' | 'find'>): Matches {
    return this.matches([chart, { search, exact, within }]);
  }

  private layoutOf(chart: Chart): Layout {
    return chart.kind === 'timeline' ? this.trace : this.merged(chart);
  }
}
