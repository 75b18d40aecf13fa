import { Failure } from '../core/result/failure';
import type { TraceOptions } from './trace';

export function summariseRanks(_paths: readonly string[], _options: TraceOptions): Promise<number> {
  throw new Failure('input', 'Only one trace can be read at a time.', 'Give one file.');
}
