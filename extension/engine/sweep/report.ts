import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { exportSweep } from '../../core/sweep/exporting';
import type { ExportFormat, Sweep } from '../../core/sweep/sweep';

/** A sweep as a file's text. The HTML report takes its page from the built bundles. */
export function renderSweep(sweep: Sweep, format: ExportFormat, distFolder: string): string {
  const read = (name: string): string => readFileSync(join(distFolder, name), 'utf8');
  return exportSweep(sweep, format, () => ({ script: read('report.js'), style: read('report.css') }));
}
