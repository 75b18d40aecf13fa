/** The user's compiler flags, which are written as for nvcc, sorted by what they mean here. */
export interface SortedFlags {
  readonly includePaths: string[];
  readonly forcedIncludes: string[];
  /** As `NAME` or `NAME=VALUE`. */
  readonly defines: string[];
  /** The requested architectures. A build's flags often name several. */
  readonly archs: string[];
  /** All other flags. */
  readonly nvcc: string[];
  /** The flags of `nvcc`, without those that only concern host code. */
  readonly nvrtc: string[];
}

const TAKES_VALUE =
  /^--?(?:I|include-path|isystem|system-include|include|pre-include|D|define-macro|U|undefine-macro|arch|gpu-architecture|gencode|generate-code|code|gpu-code|std|maxrregcount|Xptxas|ptxas-options|Xcompiler|compiler-options|ccbin|compiler-bindir|ftz|prec-div|prec-sqrt|fmad|diag-suppress|Xcudafe)$/;
const HOST_ONLY =
  /^--?(?:O\d|g|Xcompiler|compiler-options|ccbin|compiler-bindir|expt-relaxed-constexpr|(?:expt-)?extended-lambda|lineinfo|generate-line-info)$/;

/** An item may hold a flag and its value, as in `-Xptxas -O2`. */
export function splitItems(flags: readonly string[]): string[] {
  return flags.flatMap((item) => {
    const flag = item.trim();
    if (/^-(?:[ID]\S|[\w-]+=)/.test(flag) && !/\s-/.test(flag)) return [flag];
    return flag.startsWith('-') ? flag.split(/\s+/) : flag ? [flag] : [];
  });
}

export function sortFlags(flags: readonly string[]): SortedFlags {
  const sorted = {
    includePaths: [] as string[],
    forcedIncludes: [] as string[],
    defines: [] as string[],
    nvcc: [] as string[],
    nvrtc: [] as string[],
  };
  const archs: string[] = [];
  const items = splitItems(flags);
  for (let item; (item = items.shift()) !== undefined;) {
    const [, name = item, attached] = /^(-[IDU])(.+)$/.exec(item) ?? /^(-[\w-]+)=(.*)$/.exec(item) ?? [];
    const value = attached ?? (TAKES_VALUE.test(name) ? items.shift() : undefined);
    if (/^--?(?:I|include-path|isystem|system-include)$/.test(name)) {
      sorted.includePaths.push(value ?? '');
    } else if (/^--?(?:pre-)?include$/.test(name)) {
      sorted.forcedIncludes.push(value ?? '');
    } else if (name === '-D' || name === '--define-macro') {
      sorted.defines.push(value ?? '');
    } else if (/^--?(?:arch|gpu-architecture|gencode|generate-code|code|gpu-code)$/.test(name)) {
      const number = /(?:sm|compute)_(\d+[af]?)/.exec(value ?? '')?.[1];
      if (number !== undefined) archs.push(`sm_${number}`);
    } else {
      // Older standards are dropped, because the probe that asks about types needs C++17.
      if (/^--?std$/.test(name) && /^c\+\+(?:03|11|14)$/.test(value ?? '')) continue;
      const flag = value === undefined ? name : name === '-U' ? name + value : `${name}=${value}`;
      sorted.nvcc.push(flag);
      if (!HOST_ONLY.test(name)) sorted.nvrtc.push(flag);
    }
  }
  return { ...sorted, archs };
}
