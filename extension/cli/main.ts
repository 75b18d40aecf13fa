#!/usr/bin/env node
// Loading the whole engine takes about as long as scanning a large trace, so reading traces has its own bundle.
import { createRequire } from 'node:module';
import { join } from 'node:path';
// eslint-disable-next-line no-restricted-imports -- this runs before any of the engine is loaded
import { runWithCodeCache } from '../engine/system/codeCache';

const words = process.argv.slice(2);
if (words[0] === 'trace' && !words.includes('--record')) {
  const printsOnlyHelp = words.some((word) => ['--help', '-h', '--version', '-V'].includes(word));
  runWithCodeCache(join(__dirname, 'cliTrace.js'), (status) => status === 0 && !printsOnlyHelp);
} else {
  createRequire(__filename)('./cliFull.js');
}
