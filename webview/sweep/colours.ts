import { themeValue } from '../elements';

const DISTINCT = ['blue', 'orange', 'green', 'purple', 'yellow', 'red'];
const ORDERED = ['purple', 'blue', 'green', 'yellow', 'orange', 'red'];

/** Themes may make a chart colour translucent, which suits a highlight but not a line. */
function opaque(name: string): string {
  const colour = themeValue(`charts-${name}`);
  // The high-contrast themes have no orange.
  if (colour === '') return themeValue('foreground');
  return colour.replace(/^(#[\da-f]{6})[\da-f]{2}$/i, '$1').replace(/^rgba\((.*),[^,]*\)$/, 'rgb($1)');
}

/** The theme has six chart colours. More are mixed from them, in the order of a spectrum. */
export function palette(count: number): string[] {
  if (count <= DISTINCT.length) return DISTINCT.slice(0, count).map(opaque);
  const stops = ORDERED.map(opaque);
  return Array.from({ length: count }, (_, i) => {
    const place = (i / (count - 1)) * (stops.length - 1);
    const [from = '', to = from] = stops.slice(Math.floor(place));
    return `color-mix(in srgb, ${from}, ${to} ${Math.round(100 * (place % 1))}%)`;
  });
}
