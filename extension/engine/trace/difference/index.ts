export { OpenComparison } from './openComparison';
export { readBoth } from './reading';
