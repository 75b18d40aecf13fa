import type { DifferenceRequest } from '../../extension/core/trace/difference/protocol';
import { post } from '../messaging';

export const request: (message: DifferenceRequest) => void = post;
