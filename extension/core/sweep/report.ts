import { withoutPending } from '../result/result';
import type { Sweep } from './sweep';
import { wordSweep } from './wording';

/** The `report` bundle. */
export interface ReportAssets {
  readonly script: string;
  readonly style: string;
}

/** The id of the element that holds the sweep as JSON. */
export const REPORT_DATA_ID = 'sweep-data';

const escaped = (text: string): string =>
  text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** One file that runs its own script and style, and may load nothing. */
export function writeReport(sweep: Sweep, { script, style }: ReportAssets): string {
  const settled = { ...sweep, results: sweep.results.map(withoutPending) };
  // The nonce need not be secret from a reader. It only has to be unknown to whoever chose the names in the
  // sweep.
  const nonce = Array.from({ length: 32 }, () => Math.floor(16 * Math.random()).toString(16)).join('');
  // The toolkit reads the nonce from the second tag, for the styles that it adds.
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'">
<meta property="csp-nonce" content="${nonce}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escaped(wordSweep(settled).title)} · Kernel Lens</title>
<style nonce="${nonce}">${style.replace(/<(?=\/style)/gi, '\\3c ')}</style>
</head>
<body>
<noscript>${escaped(wordSweep(settled).headline)} The charts and the table need JavaScript.</noscript>
<script type="application/json" id="${REPORT_DATA_ID}">${JSON.stringify(settled).replaceAll('<', '\\u003c')}</script>
<script nonce="${nonce}">${script.replace(/<(?=!--|\/script)/gi, '\\x3c')}</script>
</body>
</html>
`;
}
