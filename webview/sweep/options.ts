// Rows of controls, described as data so that a row can tell whether it has changed.
import type { Dimension } from '../../extension/core/sweep/dimensions';
import { checkbox, dropdown, switcher } from '../controls';
import { Slot } from './slot';

export type Option =
  | {
      readonly kind: 'dropdown' | 'switcher';
      readonly label: string;
      readonly values: readonly string[];
      readonly chosen: string;
      readonly onChange: (value: string) => void;
    }
  | {
      readonly kind: 'checkbox';
      readonly label: string;
      readonly chosen: boolean;
      readonly onChange: (value: boolean) => void;
    };

export function dimensionOption(
  label: string,
  dimensions: readonly Dimension[],
  chosen: Dimension,
  onChange: (id: string) => void,
): Option {
  return {
    kind: 'dropdown',
    label,
    values: dimensions.map((dimension) => dimension.label),
    chosen: chosen.label,
    onChange: (value) => onChange(dimensions.find((dimension) => dimension.label === value)?.id ?? ''),
  };
}

/** The toolkit takes about a millisecond for each entry of a list. */
const MAX_LISTED = 200;

/** A long axis is thinned, but keeps the value that is chosen. */
export function listedValues({ values }: Dimension, chosen: string | undefined): string[] {
  const stride = Math.ceil(values.length / MAX_LISTED);
  return values.map(String).filter((value, i) => i % stride === 0 || value === chosen);
}

export class OptionRow {
  private readonly slot = new Slot({ class: 'actions options' });
  readonly root = this.slot.root;

  constructor(private readonly name: string) {}

  /** Shows the options, except those that offer no choice. */
  show(candidates: readonly (Option | false | undefined)[]): void {
    const options = candidates
      .flatMap((option) => option || [])
      .filter((option) => option.kind === 'checkbox' || option.values.length > 1);
    this.root.hidden = options.length === 0;
    this.slot.show(options, () =>
      options.map((option) => {
        if (option.kind === 'checkbox') return checkbox(option.label, option.chosen, option.onChange);
        const { label, values, chosen, onChange } = option;
        return option.kind === 'switcher'
          ? switcher(label, values, chosen, onChange)
          : dropdown(label, values, chosen, onChange, `${this.name}-${encodeURIComponent(label)}`);
      }),
    );
  }
}
