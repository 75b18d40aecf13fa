export { RankFiles } from './rankFiles';
