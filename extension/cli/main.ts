#!/usr/bin/env node
// Loading the whole engine takes about as long as scanning a large trace, so reading traces has its own bundle.
import { createRequire } from 'node:module';

const words = process.argv.slice(2);
const onlyReadsTraces = words[0] === 'trace' && !words.includes('--record');
createRequire(__filename)(onlyReadsTraces ? './cliTrace.js' : './cliFull.js');
