import type { Place } from '../../extension/core/trace/ranks/differences';
import type { RanksRequest } from '../../extension/core/trace/ranks/protocol';
import { post } from '../messaging';

export function request(message: RanksRequest): void {
  post(message);
}

export function openPlace({ file, device, startUs, endUs }: Place, step?: string): void {
  request({ kind: 'open', file, device, zoom: { startUs, endUs }, step });
}
