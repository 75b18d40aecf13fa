import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { toolchain } from '../../scripts/requirements';
import { fixture, type Bench } from './bench';

export const PROGRAM = readFileSync(fixture('driverProgram.cu'), 'utf8');

export const SYMBOLS = {
  picky: '_Z5pickyiPKfPf',
  follows: '_Z7followsIfLi4EEviPKT_PPS0_',
  varies: '_Z6variesiPKfPf',
  write_past_end: '_Z14write_past_endiPKfPf',
};

/** Its host half alone, which is all that the stand-in driver runs. */
export function buildProgram({ folder, environment }: Pick<Bench, 'folder' | 'environment'>): string {
  const path = join(folder, 'program');
  const input = PROGRAM.replace(/__global__[^]*(?=static CUdeviceptr)/, '');
  const flags = ['-xc++', '-', '-idirafter', toolchain.headers!, '-o', path, '-lcuda', '-ldl'];
  execFileSync(process.env.CXX ?? 'g++', flags, { input, env: environment });
  return path;
}
