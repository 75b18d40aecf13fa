import { hasOpenDropdown } from '../controls';
import { element, keepingFocus, setContent, type Content } from '../elements';

const RETRY_MS = 100;

/** A part of the page that is built again only when what it shows has changed. */
export class Slot {
  readonly root: HTMLElement;
  private shown: string | undefined;
  private retry: number | undefined;

  constructor(attributes: Record<string, string> = {}, tag = 'div') {
    this.root = element(tag, attributes);
  }

  /** `facts` is all that the content depends on. Returns whether the content was rebuilt. */
  show(facts: unknown, build: () => Content): boolean {
    clearTimeout(this.retry);
    const signature = JSON.stringify([facts]);
    if (signature === this.shown) return false;
    if (hasOpenDropdown(this.root)) {
      this.retry = setTimeout(() => this.show(facts, build), RETRY_MS);
      return false;
    }
    this.shown = signature;
    keepingFocus(() => setContent(this.root, build()));
    return true;
  }

  showText(text: string): void {
    this.show(text, () => text);
    this.root.hidden = text === '';
  }
}
