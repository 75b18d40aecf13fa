import { Cache, cacheFolder } from '../../store/cache';
import type { TraceOrigin, TraceSource } from '../traceSource';
import { NsightFile } from './nsightFile';
import { exportReport } from './report';

export async function openNsight(origin: TraceOrigin, isReport: boolean): Promise<TraceSource> {
  const cache = new Cache(cacheFolder(process.env));
  return new NsightFile(isReport ? await exportReport(origin, cache, process.env) : origin.path, cache);
}
