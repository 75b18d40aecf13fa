import { PROGRAM } from './driverProgram';

/** The step by which the program of `buildProgram` launches that kernel. */
export const symbolOf = (kernel: string) => `_Z${kernel.length}${kernel}iPKfPf`;

/** A program whose `main` launches the kernel of this name, whatever its arguments. */
export const programLaunching = (kernel: string) =>
  PROGRAM.replace(symbolOf('picky'), symbolOf(kernel))
    .replace('void picky', `void ${kernel}`)
    .replace('count > 1 ? steps + 1 : defaults', 'defaults');
