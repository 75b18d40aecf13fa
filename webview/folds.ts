// Sections that fold, and remember whether the reader left them open.
import { live } from 'lit-html/directives/live.js';
import { html, isEmpty, type Content } from './elements';

export interface Heading {
  /** The key under which the reader's choice is kept. */
  readonly name: string;
  readonly title: string;
  /** A few words on the content, which stand beside the title. */
  readonly hint?: string | undefined;
  /** Whether it is open until the reader chooses. */
  readonly isOpen?: boolean;
  /** If given, the reader's choice lapses when this changes. */
  readonly only?: string;
}

const PREFIX = 'kernel-lens-fold:';
const chosen = new Map<string, string>();

// The page's saved state ends with its panel, and the browser's storage outlives that. A browser may refuse
// storage to a report, whose choices then last until it is closed.
function choiceOf(name: string): string | null {
  try {
    return chosen.get(name) ?? localStorage.getItem(PREFIX + name);
  } catch {
    return null;
  }
}

function remember(name: string, choice: string): void {
  chosen.set(name, choice);
  try {
    localStorage.setItem(PREFIX + name, choice);
  } catch {
    // The choice is still in `chosen`.
  }
}

/** A fold without content is left out. */
export function fold(
  { name, title, hint = '', isOpen = false, only = '' }: Heading,
  content: Content,
): Content {
  const [opened, closed] = [`open${only}`, `closed${only}`];
  const choice = choiceOf(name);
  // The click comes before the browser turns the fold.
  const onClick = ({ currentTarget }: Event): void =>
    remember(name, (currentTarget as Element).closest('details')?.open ? closed : opened);
  return (
    !isEmpty(content) &&
    html`<details
      class="fold"
      aria-label=${title}
      .open=${live(choice === opened || (choice !== closed && isOpen))}
    >
      <summary id="fold-${name}" @click=${onClick}>
        <h2>${title}</h2>
        <span class="hint">${hint.replaceAll('`', '')}</span>
      </summary>
      <div class="folded">${content}</div>
    </details>`
  );
}
